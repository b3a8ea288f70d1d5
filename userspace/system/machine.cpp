#include "userspace/system/machine.h"

#include <absl/strings/ascii.h>
#include <sys/utsname.h>

#include "base/file.h"

namespace jvmbpf {
namespace {

std::string cpu_model() {
  std::string first(4096, '\0');  // All of it takes long on a large machine.
  const auto info = open_read_only("/proc/cpuinfo");
  if (!info || ::read(info->get(), first.data(), first.size()) < 0) return "";
  const std::size_t colon = first.find(':', first.find("model name"));
  if (colon == std::string::npos) return "";
  return std::string{
      absl::StripAsciiWhitespace(first.substr(colon + 1, first.find('\n', colon) - colon))};
}

std::string clock_source() {
  const auto name = read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  return name ? std::string{absl::StripAsciiWhitespace(*name)} : "";
}

}  // namespace

RecordingInfo describe_machine() {
  utsname names{};
  ::uname(&names);
  return {.jvmbpf_version = JVMBPF_VERSION,
          .host = names.nodename,
          .kernel = names.release,
          .architecture = names.machine,
          .cpu_model = cpu_model(),
          .clock_source = clock_source(),
          .cpus = static_cast<std::uint32_t>(::sysconf(_SC_NPROCESSORS_ONLN)),
          .memory_bytes = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::getpagesize())};
}

}  // namespace jvmbpf
