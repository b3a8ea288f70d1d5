#include "userspace/query/imported_keys.h"

#include <fmt/core.h>

#include "base/usage_error.h"

namespace jvmbpf {

Result<void> check_import_tells(const Import& import, const View& view) {
  const auto untold = [&](std::string_view what) {
    return usage_error(
               fmt::format("this input ({}) doesn't tell a sample's {}", import.format, what))
        .with_hint(import.format == "perf script"
                       ? "`perf script -F +FIELD` adds what perf recorded"
                       : "`jvmbpf record` records it");
  };
  if (!import.has_times && (!view.from.empty() || !view.to.empty())) return untold("time");
  const std::pair<GroupKey::Kind, bool> keys[] = {
      {GroupKey::kPid, import.has_pids},     {GroupKey::kThread, import.has_threads},
      {GroupKey::kPool, import.has_threads}, {GroupKey::kTid, import.has_threads},
      {GroupKey::kCpu, import.has_cpus},     {GroupKey::kState, import.has_states}};
  for (const auto& [key, is_told] : keys) {
    if (!is_told && view.uses(key)) return untold(GroupKey{key}.name());
  }
  return {};
}

}  // namespace jvmbpf
