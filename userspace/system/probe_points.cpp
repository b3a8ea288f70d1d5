#include "userspace/system/probe_points.h"

#include <absl/strings/numbers.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/file.h"

namespace jvmbpf {
namespace {

// Where `config` holds it, as /sys/bus/event_source/devices/uprobe/format says.
constexpr int kSemaphoreShift = 32;

Result<perf_event_attr> probe_attributes(const std::string& kind) {
  perf_event_attr attributes{};
  attributes.size = sizeof(attributes);
  const auto type = read_file("/sys/bus/event_source/devices/" + kind + "/type");
  if (type && absl::SimpleAtoi(*type, &attributes.type)) return attributes;
  return Error{"this kernel has no " + kind + "s"};
}

Result<Fd> open_probe_event(perf_event_attr& attributes, pid_t pid, int cpu) {
  Fd event{static_cast<int>(
      ::syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC))};
  if (!event) return Error::from_errno("the kernel refused the probe");
  return event;
}

}  // namespace

Result<Fd> open_uprobe(const Fd& file, const UprobePoint& point, Pid process) {
  TRY_VALUE(attributes, probe_attributes("uprobe"));
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  // Never `inherit`: each fork would look for this string in the target's memory, and fail.
  attributes.uprobe_path = reinterpret_cast<std::uintptr_t>(path.c_str());
  attributes.probe_offset = raw(point.instruction);
  attributes.config = raw(point.semaphore) << kSemaphoreShift;
  return open_probe_event(attributes, static_cast<pid_t>(process), -1);
}

Result<Fd> open_kprobe(const std::string& function) {
  TRY_VALUE(attributes, probe_attributes("kprobe"));
  attributes.kprobe_func = reinterpret_cast<std::uintptr_t>(function.c_str());
  return open_probe_event(attributes, -1, 0);  // Its program runs on the other CPUs too.
}

bool kernel_has_kprobes() { return static_cast<bool>(probe_attributes("kprobe")); }

}  // namespace jvmbpf
