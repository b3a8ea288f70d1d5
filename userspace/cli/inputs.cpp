#include "userspace/cli/inputs.h"

#include <unistd.h>

#include <algorithm>

#include "base/own_cost.h"
#include "userspace/cli/command.h"
#include "userspace/formats/input.h"
#include "userspace/query/prepare.h"
#include "userspace/system/memory_limit.h"

namespace jvmbpf {

Result<Profile> load_and_warn(const std::vector<std::string>& inputs,
                              const std::optional<Compaction>& compaction) {
  // In the container of a `watch`, going past the limit could get that killed.
  const std::uint64_t memory =
      memory_left(memory_cgroup_of(static_cast<Pid>(::getpid())), memory_for_profiles());
  auto profile =
      load_profile(inputs.empty() ? std::vector<std::string>{"jvmbpf.data"} : inputs, compaction,
                   std::min(memory + own_peak_resident_bytes(), memory_for_profiles()));
  if (profile) {
    for (const std::string& warning : profile->warnings) print_message("warning: " + warning);
  }
  return profile;
}

Result<Profile> load_for_view(const std::vector<std::string>& inputs, const View& view,
                              bool may_sum) {
  std::optional<Compaction> compaction;
  if (may_sum && view.from.empty() && view.to.empty() && view.during.empty() &&
      !view.splits_waits()) {
    compaction = {.keep_cpus = view.uses(GroupKey::kCpu),
                  .keep_traces = view.uses(GroupKey::kTrace)};
  }
  TRY_VALUE(profile, load_and_warn(inputs, compaction));
  const std::size_t told = profile.warnings.size();
  TRY(prepare_for_view(profile, view));
  for (const std::string& warning : std::span{profile.warnings}.subspan(told))
    print_message("warning: " + warning);
  return std::move(profile);
}

void move_range_into_inputs(std::vector<std::string>& inputs, View& view) {
  if (inputs.empty() || !std::ranges::all_of(inputs, is_history)) return;
  if (view.from.empty() && view.to.empty()) return;
  for (std::string& input : inputs) input += "@" + view.from + ".." + view.to;
  view.from.clear();
  view.to.clear();
}

}  // namespace jvmbpf
