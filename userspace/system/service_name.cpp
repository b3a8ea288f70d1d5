#include "userspace/system/service_name.h"

#include <re2/re2.h>

#include "base/file.h"

namespace jvmbpf {

std::string read_service_name(Pid pid) {
  constexpr std::size_t kLargestEnvironment = 1 << 20;
  constexpr std::size_t kLongestName = 255;
  static const RE2 kName{R"((?:^|\x00)OTEL_SERVICE_NAME=([^\x00]+))", RE2::Latin1};
  const auto environment = read_file(proc_path(pid, "environ"), kLargestEnvironment);
  std::string name;
  if (environment) RE2::PartialMatch(*environment, kName, &name);
  return name.substr(0, kLongestName);
}

}  // namespace jvmbpf
