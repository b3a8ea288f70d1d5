#include "userspace/cli/inputs.h"

#include <algorithm>

#include "userspace/cli/command.h"
#include "userspace/profile/input.h"

namespace jvmbpf {

Result<Profile> load_and_warn(const std::vector<std::string>& inputs) {
  auto profile = load_profile(inputs.empty() ? std::vector<std::string>{"jvmbpf.data"} : inputs);
  if (profile) {
    for (const std::string& warning : profile->warnings) print_message("warning: " + warning);
  }
  return profile;
}

void move_range_into_inputs(std::vector<std::string>& inputs, View& view) {
  if (inputs.empty() || !std::ranges::all_of(inputs, is_history)) return;
  if (view.from.empty() && view.to.empty()) return;
  for (std::string& input : inputs) input += "@" + view.from + ".." + view.to;
  view.from.clear();
  view.to.clear();
}

}  // namespace jvmbpf
