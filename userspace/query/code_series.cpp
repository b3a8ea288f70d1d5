#include "userspace/query/code_series.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "userspace/profile/numbering.h"
#include "userspace/profile/ranges.h"
#include "userspace/query/code_owner.h"
#include "userspace/query/own_code.h"
#include "userspace/query/stable_name.h"
#include "userspace/query/thread_role.h"

namespace jvmbpf {
namespace {

// How much a frame says about what its stack is doing.
std::uint8_t telling_rank(const Frame& frame, bool is_own) {
  if (is_own) return 4;
  if (is_managed_frame(frame.kind)) return is_platform_code(frame) ? 2 : 3;
  return frame.kind == FrameKind::kKernel || frame.kind == FrameKind::kLabel ? 0 : 1;
}

// By StackId: the innermost frame of the highest rank.
std::vector<FrameId> telling_frames(const Selection& selection) {
  const Profile& profile = selection.profile;
  const OwnCode own{profile, selection.view.mine, &selection.samples};
  std::vector<std::uint8_t> ranks(profile.frames.size());
  for (std::uint32_t id = 0; id < ranks.size(); ++id) {
    ranks[id] = telling_rank(profile.frames[FrameId{id}], own.contains(FrameId{id}));
  }
  std::vector<FrameId> telling(profile.stacks.size());
  for (std::size_t id = 1; id < telling.size(); ++id) {
    const auto [parent, frame] = profile.stacks[id];
    const bool wins =
        parent == kEmptyStack || ranks[raw(frame)] >= ranks[raw(telling[raw(parent)])];
    telling[id] = wins ? frame : telling[raw(parent)];
  }
  return telling;
}

class CodeNamer {
 public:
  explicit CodeNamer(const Selection& selection)
      : profile_(selection.profile),
        telling_(telling_frames(selection)),
        collecting_(collecting_stacks(profile_)),
        roles_(profile_.threads.size()),
        by_frame_(profile_.frames.size()) {}

  std::uint32_t number_of(const Sample& sample) {
    std::optional<ThreadRole>& role = roles_[raw(sample.thread)];
    if (!role) role = thread_role(profile_, sample.thread);
    if (role == ThreadRole::kCompiler) return compiler;
    if (role == ThreadRole::kGc || collecting_[raw(sample.stack)] != 0) return collector;
    if (sample.stack == kEmptyStack) return frameless;
    const FrameId frame = telling_[raw(sample.stack)];
    std::uint32_t& number = by_frame_[raw(frame)];
    if (number == 0) number = names(stable_name(std::string{profile_.frames[frame].name}));
    return number;
  }

  Numbering<std::string> names;
  const std::uint32_t frameless = names("[no frames]");
  const std::uint32_t compiler = names("[JIT compiler]");
  const std::uint32_t collector = names("[garbage collector]");

 private:
  const Profile& profile_;
  std::vector<FrameId> telling_;
  std::vector<std::uint8_t> collecting_;
  std::vector<std::optional<ThreadRole>> roles_;
  std::vector<std::uint32_t> by_frame_;  // 0 until it has one.
};

}  // namespace

TimeSteps time_steps(const Selection& selection) {
  constexpr Nanos kMostSteps = 4500;  // Seconds for an hour, and 20 s for a day.
  const Profile& profile = selection.profile;
  const Nanos least =
      std::max((selection.to - selection.from) / kMostSteps, profile.time_resolution);
  TimeSteps steps;
  for (const Nanos seconds : {1, 2, 5, 10, 20, 30, 60}) {
    steps.length = seconds * kSecond;
    if (steps.length >= least) break;
  }
  steps.length *= std::max<Nanos>((least + steps.length - 1) / steps.length, 1);
  steps.start = selection.from - (profile.info.start_unix_time + selection.from) % steps.length;
  steps.recorded.resize((selection.to - steps.start + steps.length - 1) / steps.length);
  for (const TimeRange& whole : recorded_parts(profile)) {
    const TimeRange part = intersection(whole, {selection.from, selection.to});
    for (auto step = static_cast<std::size_t>((part.from - steps.start) / steps.length);
         step < steps.recorded.size() && steps.time_of(step) < part.to; ++step) {
      steps.recorded[step] +=
          static_cast<double>(overlap(part, {steps.time_of(step), steps.time_of(step + 1)}));
    }
  }
  return steps;
}

std::vector<ProcessSeries> code_series(const Selection& selection) {
  const Profile& profile = selection.profile;
  CodeNamer namer{selection};
  Numbering<std::string> names;
  std::vector<std::uint32_t> name_of_process;
  name_of_process.reserve(profile.processes.size());
  for (const Process& process : profile.processes) name_of_process.push_back(names(process.name));
  std::vector<ProcessSeries> processes;
  for (const std::string& name : names.values()) processes.push_back({name});

  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> places;
  for (const Sample* sample : selection.samples) {
    const std::uint32_t process = name_of_process[raw(profile.process_of(*sample))];
    const std::uint32_t function = namer.number_of(*sample);
    std::vector<CodeSeries>& code = processes[process].code;
    const auto [place, added] = places.try_emplace({process, function}, code.size());
    if (added) code.push_back({namer.names[function], function == namer.compiler});
    code[place->second].total += static_cast<double>(selection.value(*sample));
    code[place->second].samples.push_back(sample);
  }
  return processes;
}

void add_to_steps(const Selection& selection, const CodeSeries& code, const TimeSteps& steps,
                  StepSums& sums) {
  const std::size_t count = steps.recorded.size();
  sums.values.resize(count);
  sums.squares.resize(count);
  const auto step_at = [&](Nanos time) {
    return static_cast<std::size_t>(
        std::clamp<Nanos>((time - steps.start) / steps.length, 0, std::ssize(steps.recorded) - 1));
  };
  for (const Sample* sample : code.samples) {
    const std::size_t first = step_at(sample->time);
    const std::size_t last = std::max(first, step_at(sample->end() - 1));
    for (std::size_t step = first; step <= last; ++step) {
      auto part = static_cast<double>(selection.value(*sample));
      double samples = std::max(sample->count, 1U);
      if (first != last) {
        const double share =
            static_cast<double>(overlap({sample->time, sample->end()},
                                        {steps.time_of(step), steps.time_of(step + 1)})) /
            static_cast<double>(sample->duration);
        part *= share;
        samples = std::max(samples * share, 1.0);
      }
      sums.values[step] += part;
      sums.squares[step] += part * part / samples;
    }
  }
}

}  // namespace jvmbpf
