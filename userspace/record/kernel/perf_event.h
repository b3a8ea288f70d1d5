#pragma once

#include <linux/perf_event.h>

#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace jvmbpf {

// The kernel's list form: "0-3,8".
std::vector<int> parse_cpu_list(std::string_view list);
Result<std::vector<int>> online_cpus();

// For every task that runs on `cpu`.
Result<Fd> open_cpu_event(perf_event_attr attributes, int cpu);

}  // namespace jvmbpf
