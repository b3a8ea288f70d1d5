#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "bpf/unwind/abi.h"
#include "symbolizer/hotspot/naming/java_namer.h"
#include "symbolizer/hotspot/running_jvm.h"
#include "tests/support/child.h"
#include "tests/support/jdk.h"

namespace jvmbpf::test {

// workloads.Parked, and a walk of its sleeping thread that owes nothing to the real unwinder.
class ParkedJvm {
 public:
  struct Sample {
    std::vector<raw_frame> frames;
    std::uint64_t epoch = JavaNamer::kNoEpoch;
  };

  explicit ParkedJvm(const Jdk& jdk, const Command& flags = {});

  void tell(const std::string& command);
  // "Class.method(File.java:LINE)" by the JVM's own account, innermost first, without lambdas.
  std::vector<std::string> own_stack();
  [[nodiscard]] Sample sample(const JavaNamer& namer) const;
  // Each CodeBlob's address and name.
  [[nodiscard]] std::map<std::uint64_t, std::string> blobs() const;
  [[nodiscard]] std::uint64_t code_begin(std::uint64_t blob) const;
  // The kernel's name for each thread.
  [[nodiscard]] std::map<std::uint32_t, std::string> comms() const;

  [[nodiscard]] Child& child() { return child_; }
  [[nodiscard]] const VmStructs& vm() const { return jvm_.vm(); }
  [[nodiscard]] const Memory& memory() const { return jvm_.memory(); }

 private:
  template <typename T = std::uint64_t>
  [[nodiscard]] T field(std::uint64_t object, VmStructs::Names names) const {
    return memory().get<T>(object + vm().offset(names).value()).value();
  }
  [[nodiscard]] std::uint64_t word(std::uint64_t address) const;
  [[nodiscard]] std::vector<std::uint64_t> code_heaps() const;

  Child child_;
  RunningJvm jvm_;
  int commands_ = 0;
};

JvmMappings mappings_of(Pid pid);
std::vector<Frame> name_sample(JavaNamer& namer, const FrameTable& frames,
                               const ParkedJvm::Sample& sample);

}  // namespace jvmbpf::test
