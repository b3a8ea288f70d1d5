#include "symbolizer/hotspot/debug_info_switch.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/file.h"
#include "symbolizer/hotspot/jvm_description.h"

namespace jvmbpf {
namespace {

bool write_flag_byte(const Fd& memory, std::uint64_t address, std::uint8_t value) {
  return ::pwrite(memory.get(), &value, 1, static_cast<off_t>(address)) == 1;
}

}  // namespace

Result<DebugInfoSwitch> DebugInfoSwitch::turn_on(Pid pid, const VmStructs& vm,
                                                 const Memory& memory) {
  const auto flag = vm.flag_address("DebugNonSafepoints");
  // The JVM supplies the address, and this kind of write ignores page protection.
  if (!flag || !vm.zeroed_variables().contains(*flag)) {
    return Error{"this JVM has no flag DebugNonSafepoints", ENOTSUP};
  }
  const std::string path = proc_path(pid, "mem");
  Fd fd{::open(path.c_str(), O_WRONLY | O_CLOEXEC)};
  if (!fd) return Error::from_errno("cannot open", path);
  // A read after the open shows that the pid still meant this program.
  const auto value = memory.get<std::uint8_t>(*flag);
  if (!value) return Error{"the JVM has exited", ESRCH};
  const auto options = describe_jvm(vm, memory).flags;
  if (*value != 0 || std::count(options.begin(), options.end(), "-XX:-DebugNonSafepoints") != 0) {
    return DebugInfoSwitch{Fd{}, *flag};
  }
  if (!write_flag_byte(fd, *flag, 1)) return Error::from_errno("cannot write to", path);
  return DebugInfoSwitch{std::move(fd), *flag};
}

DebugInfoSwitch::~DebugInfoSwitch() {
  if (memory_) write_flag_byte(memory_, flag_, 0);
}

}  // namespace jvmbpf
