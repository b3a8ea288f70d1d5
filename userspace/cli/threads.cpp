#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <tuple>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/sampling_options.h"
#include "userspace/formats/output.h"
#include "userspace/formats/recording/recording_reader.h"
#include "userspace/query/frame_name.h"
#include "userspace/record/recorder.h"

namespace jvmbpf {
namespace {

// A brief `wall` recording sees every thread, whether it runs, waits or keeps changing.
constexpr Nanos kGlance = 100 * kMillisecond;
constexpr std::uint32_t kGlanceFrequency = 999;

Result<Profile> glance_at(RecordOptions options) {
  options.events = {{"wall"}};
  options.duration = kGlance;
  options.counts_virtual_threads = true;
  options.frequency = kGlanceFrequency;
  options.java = JavaMode::kOutside;  // A hung JVM answers no one.
  Profile profile;
  RecordingReader reader{profile};
  TRY(record(options, nullptr,
             {.output = [&](std::string_view bytes) { return reader.feed(bytes); },
              .warn = print_message}));
  TRY(reader.finish("the threads' stacks"));
  return profile;
}

// By pid and tid: each thread's sample from nearest to one moment, and a complete one if it has
// any. Of a virtual thread, the heaviest, which may stand for a group.
std::map<std::pair<Pid, Pid>, const Sample*> one_sample_each(const Profile& profile) {
  const auto rank = [&profile, moment = profile.duration / 2](const Sample& sample) {
    if (profile.threads[raw(sample.thread)].virtual_id != 0)
      return std::tuple{false, -static_cast<Nanos>(sample.weight)};
    const Nanos end = sample.time + static_cast<Nanos>(sample.weight);
    return std::tuple{sample.cut != 0, std::max({sample.time - moment, moment - end, Nanos{0}})};
  };
  std::map<std::pair<Pid, Pid>, const Sample*> chosen;
  for (const Sample& sample : profile.samples) {
    const Thread& thread = profile.threads[raw(sample.thread)];
    const Sample*& best = chosen[{profile.processes[raw(thread.process)].pid, thread.tid}];
    if (best == nullptr || rank(sample) < rank(*best)) best = &sample;
  }
  return chosen;
}

std::string process_heading(const Process& process) {
  std::string text = fmt::format("process {}: {}", raw(process.pid), printable(process.name));
  if (process.jvm) text += ", JVM " + printable(process.jvm->version);
  if (!process.container.empty()) text += ", in " + printable(process.container);
  const auto status = read_file(proc_path(process.pid, "status"));
  if (status && status->find("\nState:\tT") != std::string::npos) text += ", stopped by a signal";
  for (const std::string& note : process.notes) text += "\nnote: " + printable(note);
  return text + "\n\n";
}

std::string thread_label(const Thread& thread) {
  return fmt::format("\"{}\" {} {}", printable(thread.name),
                     thread.virtual_id != 0 ? "virtual" : "tid", thread.id_text());
}

std::string thread_text(const Profile& profile, const Sample& sample) {
  const Thread& thread = profile.threads[raw(sample.thread)];
  std::string text = thread_label(thread);
  const auto alike = std::llround(ratio(sample.weight, sample.duration));
  if (thread.virtual_id != 0 && sample.seen_at() >= sample.end() && alike > 1)
    text += fmt::format(" and {} more", format_count(alike - 1));
  text += ": " + key_value(profile, sample, GroupKey::kState);
  const auto wakers = profile.wakers_of(sample);
  if (!wakers.empty() && wakers.back().kind == WakerKind::kLockHolder && wakers.back().thread) {
    text += ", for a lock held by " + thread_label(profile.threads[raw(*wakers.back().thread)]);
  }
  text += "\n";
  const View view{.lines = true, .annotate = true};
  for (StackId id = sample.stack; id != kEmptyStack; id = profile.stacks[raw(id)].parent) {
    const Frame& frame = profile.frames[profile.stacks[raw(id)].frame];
    text += "    " + printable(display_name(frame, view)) + "\n";
  }
  if (sample.cut != 0) text += "    " + cut_label(profile.cut_reasons[sample.cut]) + "\n";
  return text + "\n";
}

Result<int> run_threads(const SamplingArguments& arguments) {
  if (!arguments.names_a_target()) {
    return usage_error("threads needs a target")
        .with_hint("give -a, -p PID, --cgroup PATH or --container NAME");
  }
  TRY_VALUE(options, arguments.parse());
  TRY_VALUE(profile, glance_at(options));
  const auto samples = one_sample_each(profile);
  if (samples.empty()) return Error{"the target has no threads"};
  for (const auto& [cause, count] : profile.lost) {
    if (count != 0) print_message("warning: threads may be missing: " + cause);
  }
  for (const std::string& note : profile.notes) {
    if (note.starts_with("threads") || note.starts_with(kLacksVirtualThreads))
      print_message("warning: " + note);
  }
  TRY(write_to_path("", [&](Output& out) -> Result<void> {
    std::optional<Pid> previous;
    for (const auto& [ids, sample] : samples) {
      if (std::exchange(previous, ids.first) != ids.first) {
        const ProcessId process = profile.threads[raw(sample->thread)].process;
        out.write(process_heading(profile.processes[raw(process)]));
      }
      out.write(thread_text(profile, *sample));
    }
    return {};
  }));
  return 0;
}

}  // namespace

Command threads_command() {
  const auto arguments = std::make_shared<SamplingArguments>();
  return {.name = "threads",
          .usage = "TARGET",
          .summary = "Print every thread's state and its kernel, native and Java stack",
          .description =
              "TARGET is -a, -p, --cgroup or --container. No thread is stopped, woken or signalled "
              "and there is no safepoint, so it works on a JVM that is hung or stopped.",
          .options = arguments->only({"--all", "--pid", "--cgroup", "--container", "--max-depth"}),
          .examples = {{"sudo jvmbpf threads -p shop.jar", "Where is this JVM stuck?"}},
          .run = [arguments] { return run_threads(*arguments); }};
}

}  // namespace jvmbpf
