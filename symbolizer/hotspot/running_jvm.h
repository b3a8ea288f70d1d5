#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/memory.h"
#include "base/result.h"
#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// What a process's mappings say of the JVM in it.
struct JvmMappings {
  // `maps` is the text of /proc/PID/maps. Nothing if the process holds no JVM.
  static std::optional<JvmMappings> find(std::string_view maps);

  std::string libjvm_path;
  std::uint64_t libjvm_start = 0;  // Of the mapping of its first page.
  std::uint64_t libjvm_end = 0;
  bool is_openj9 = false;
};

// A JVM opened for reading by its pid alone, outside a recording.
class RunningJvm {
 public:
  // The error's code is as from VmStructs::read(), or an errno.
  static Result<RunningJvm> open(Pid pid, const JvmMappings& mappings);

  [[nodiscard]] const Memory& memory() const { return memory_; }
  [[nodiscard]] const VmStructs& vm() const { return vm_; }

 private:
  RunningJvm(ProcessMemory memory, std::shared_ptr<const ElfFile> libjvm, VmStructs vm)
      : memory_(std::move(memory)), libjvm_(std::move(libjvm)), vm_(std::move(vm)) {}

  ProcessMemory memory_;
  std::shared_ptr<const ElfFile> libjvm_;
  VmStructs vm_;
};

}  // namespace jvmbpf
