#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "symbolizer/hotspot/walk_layout.h"
#include "symbolizer/unwind/replay.h"
#include "symbolizer/unwind/unwind_table.h"
#include "tests/support/child.h"

namespace jvmbpf::test {

// The busiest Java thread of a JVM, held with ptrace. Its stack is walked by the host build.
class TracedJvm {
 public:
  explicit TracedJvm(const Child& jvm);
  TracedJvm(const TracedJvm&) = delete;
  TracedJvm& operator=(const TracedJvm&) = delete;
  ~TracedJvm();

  // False if more happened than one instruction, such as the delivery of a signal.
  bool step();
  void run_briefly();
  // Runs until this thread is at one of at most four addresses. x86-64 only.
  void run_to(const std::vector<std::uint64_t>& addresses);

  // Valid until the next walk.
  WalkResult walk();
  ReplayCase capture();

  [[nodiscard]] const frame_regs& registers() const { return position_.regs; }
  [[nodiscard]] const hotspot_layout& layout() const { return layout_; }
  [[nodiscard]] const Memory& memory() const { return memory_; }
  [[nodiscard]] std::string blob_name(std::uint64_t blob) const;
  // Those of these symbols that libjvm has.
  [[nodiscard]] std::vector<std::uint64_t> symbols(std::span<const std::string_view> names) const;

 private:
  struct Mapping {
    std::uint64_t end;
    std::uint64_t offset;
    std::string path;
    std::unique_ptr<UnwindTable> table;
  };

  void read_mappings();
  void read_layout();
  void seize(pid_t thread);
  void interrupt();
  int wait_for_stop();
  stop_reason find_rule(VirtAddr pc, unwind_rule& rule);

  std::string proc_;
  ProcessMemory memory_;
  std::map<std::uint64_t, Mapping> mappings_;
  hotspot_layout layout_{};
  std::string libjvm_path_;
  std::uint64_t libjvm_bias_ = 0;
  HostWalker walker_;
  RuleLookup rules_;
  pid_t thread_ = 0;
  int pending_signal_ = 0;
  walk_position position_{};
};

}  // namespace jvmbpf::test
