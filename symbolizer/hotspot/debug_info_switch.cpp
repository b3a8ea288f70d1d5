#include "symbolizer/hotspot/debug_info_switch.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/careful_io.h"
#include "base/file.h"
#include "symbolizer/hotspot/jvm_description.h"

namespace jvmbpf {

Result<DebugInfoSwitch> DebugInfoSwitch::turn_on(Pid pid, const VmStructs& vm,
                                                 const Memory& memory) {
  const auto flag = vm.flag_address("DebugNonSafepoints");
  // The JVM supplies the address, and this kind of write ignores page protection.
  if (!flag || !vm.zeroed_variables().contains(*flag)) {
    return Error{"this JVM has no flag DebugNonSafepoints", ENOTSUP};
  }
  const std::string path = proc_path(pid, "mem");
  TRY_VALUE(fd, open_carefully(AT_FDCWD, path, O_WRONLY));
  // A read after the open shows that the pid still meant this program.
  const auto value = memory.get<std::uint8_t>(*flag);
  if (!value) return Error{"the JVM has exited", ESRCH};
  const auto options = describe_jvm(vm, memory).flags;
  if (*value != 0 || std::count(options.begin(), options.end(), "-XX:-DebugNonSafepoints") != 0) {
    return DebugInfoSwitch{Fd{}, *flag};
  }
  if (!write_byte_carefully(fd, *flag, 1)) return Error{"cannot write to " + path};
  return DebugInfoSwitch{std::move(fd), *flag};
}

DebugInfoSwitch::~DebugInfoSwitch() {
  if (memory_) write_byte_carefully(memory_, flag_, 0);
}

}  // namespace jvmbpf
