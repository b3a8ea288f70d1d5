#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "base/memory.h"
#include "bpf/unwind/walk.h"

namespace jvmbpf {

// A piece of a thread's stack, as it was when the thread was sampled.
class StackCopy final : public Memory {
 public:
  StackCopy(VirtAddr start, std::span<const std::byte> bytes) : start_(start), bytes_(bytes) {}
  bool read(VirtAddr address, void* out, std::size_t size) const override;

 private:
  VirtAddr start_;
  std::span<const std::byte> bytes_;
};

// Fills in the rule for an instruction and returns STOP_NONE, or returns why there is none.
using RuleLookup = std::function<stop_reason(VirtAddr pc, unwind_rule& rule)>;

struct WalkInput {
  const walk_position& start;
  const Memory& stack;
  const Memory& process;  // For everything that `stack` does not hold.
  const RuleLookup& find_rule;
  const hotspot_layout* jvm = nullptr;
  std::uint32_t max_depth = DEFAULT_MAX_FRAMES;
  bool thread_is_stopped = false;  // So its state outside the stack can be trusted too.
  std::uint64_t process_key = 0;   // As in process_entry. With one, call sites are remembered.
  const python_layout* python = nullptr;
};

struct WalkResult {
  std::span<const raw_frame> frames;  // Leaf first. Valid until the next walk.
  stop_reason stop;
  VirtAddr unreadable_at{};  // The last part of the stack that it asked for in vain, or 0.
  std::span<const raw_frame> heap_frames{};  // Only of a thread that is stopped.
};

// The position of a thread that was interrupted at `pc`.
walk_position position_at(VirtAddr pc, std::span<const __u64, USER_REGISTERS> registers,
                          std::uint64_t thread_pointer);

// The text of `[cut: …]`; empty for STOP_ROOT.
std::string_view cut_reason(stop_reason stop);

// The host build of bpf/unwind.
class HostWalker {
 public:
  HostWalker();
  ~HostWalker();
  WalkResult run(const WalkInput& input);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace jvmbpf
