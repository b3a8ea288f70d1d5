#include "userspace/query/pause_causes.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/units.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/ranges.h"
#include "userspace/query/main_code.h"
#include "userspace/query/readings.h"
#include "userspace/query/stack_marks.h"
#include "userspace/query/thread_history.h"
#include "userspace/query/thread_role.h"

namespace jvmbpf {
namespace {

constexpr Nanos kLongPause = 20 * kMillisecond;
constexpr Nanos kClockDoubt = 3 * kMillisecond;  // The JVM tells its start in milliseconds.

constexpr std::uint8_t kInFault = 1, kInSwap = 2, kInWrite = 4, kDirtiesFile = 8,
                       kInSystemCall = 16, kOnCarrier = 32;

std::uint8_t pause_marks_of(const Frame& frame) {
  constexpr std::pair<std::string_view, std::uint8_t> kEnds[] = {
      {"page_fault", kInFault},
      {"handle_mm_fault", kInFault},
      {"do_swap_page", kInSwap},
      {"vfs_write", kInWrite},
      {"vfs_writev", kInWrite},
      {"_page_mkwrite", kDirtiesFile},
      {"fault_dirty_shared_page", kDirtiesFile},
      {"do_syscall_64", kInSystemCall},
      {"el0_svc", kInSystemCall}};
  if (frame.name == "java.lang.VirtualThread.runContinuation") return kOnCarrier;
  std::uint8_t marks = 0;
  for (const auto& [end, mark] : kEnds) {
    if (frame.kind == FrameKind::kKernel && frame.name.ends_with(end)) marks |= mark;
  }
  return marks;
}

// A safepoint waits for threads in Java code and in the JVM, but not for those in a native method.
bool is_in_java_or_vm(const Profile& profile, StackId stack) {
  bool is_in_vm = false;
  for (; stack != kEmptyStack; stack = profile.stacks[raw(stack)].parent) {
    const Frame frame = profile.frames[profile.stacks[raw(stack)].frame];
    if (is_java_frame(frame.kind)) return is_in_vm || (frame.flags & kFrameNativeMethod) == 0;
    is_in_vm = frame.kind == FrameKind::kJvm;
  }
  return false;
}

Nanos length_of(std::vector<TimeRange> ranges) {
  merge_ranges(ranges);
  return overlap_with(
      ranges, {ranges.empty() ? 0 : ranges.front().from, ranges.empty() ? 0 : ranges.back().to});
}

const char* name_of_rest(const Profile& profile, Nanos time) {
  const ActivityEvents events{profile};
  if (!events.running || profile.time_resolution != 0) return "not sampled";
  if (events.waiting) return "unexplained";
  const auto period = static_cast<Nanos>(profile.events[raw(*events.running)].period);
  return time / 2 > period ? "off the CPU, which -e wall explains" : "not sampled";
}

class PauseExplainer {
 public:
  PauseExplainer(const Profile& profile, ProcessId process)
      : profile_(profile),
        marks_(mark_stacks(profile, pause_marks_of)),
        throttled_(throttled_ranges(profile)[profile.processes[raw(process)].cgroup]) {}

  void explain(LongPause& pause, std::span<const Sample* const> samples) {
    const TimeRange whole = range_of(*pause.stop);
    const Nanos stopped = find_late_thread(pause, samples);
    pause.times[raw(PauseCause::kLateThread)] = stopped - whole.from;
    split_work(pause, {stopped, whole.to}, samples);
    pause.times[raw(PauseCause::kUnexplained)] = std::max<Nanos>(
        pause.stop->duration - std::accumulate(pause.times.begin(), pause.times.end(), Nanos{0}),
        0);
  }

 private:
  bool is_worker(ThreadId id) {
    const auto [verdict, is_new] = workers_.try_emplace(id);
    if (is_new)
      verdict->second = profile_.threads[raw(id)].name == "VM Thread" ||
                        thread_role(profile_, id) == ThreadRole::kGc;
    return verdict->second;
  }

  bool holds_up(const Sample& sample) {
    const std::uint8_t marks = marks_[raw(sample.stack)];
    const bool is_unmounted =
        profile_.threads[raw(sample.thread)].virtual_id != 0 && (marks & kOnCarrier) == 0;
    // One that has stopped is in a system call, even if it has no CPU to go to sleep on.
    return sample.state != ThreadState::kSleeping && (marks & kInSystemCall) == 0 &&
           !is_unmounted && is_in_java_or_vm(profile_, sample.stack);
  }

  // Gives the time at which all had stopped.
  Nanos find_late_thread(LongPause& pause, std::span<const Sample* const> samples) {
    const Span& stop = *pause.stop;
    const TimeRange whole = range_of(stop);
    const bool is_counted = stop.details.contains(kDetailStopping);
    const auto counted = static_cast<Nanos>(std::min<std::uint64_t>(
                             stop.number(kDetailStopping), stop.whole_duration() / kMicrosecond)) *
                         kMicrosecond;
    const Nanos stopped =
        is_counted ? std::clamp(whole.from - stop.cut_before + counted, whole.from, whole.to)
                   : whole.to;
    Nanos last_seen = whole.from;
    for (const Sample* sample : samples) {
      const TimeRange part =
          intersection(time_seen(*sample), {whole.from + kClockDoubt, stopped - kClockDoubt});
      if (part.from >= part.to || part.to <= last_seen || !holds_up(*sample)) continue;
      last_seen = part.to;
      pause.late = sample;
    }
    return is_counted ? stopped : last_seen;
  }

  [[nodiscard]] std::optional<PauseCause> cause_of(const Sample& sample) const {
    using enum PauseCause;
    const std::uint8_t marks = marks_[raw(sample.stack)];
    if (sample.state == ThreadState::kRunnable)
      return overlap_with(throttled_, time_seen(sample)) > 0 ? kThrottled : kNoCpu;
    if ((marks & kInWrite) != 0) return kLogWrite;
    if ((marks & kDirtiesFile) != 0)
      return kPerfDataWrite;  // The only file that these threads map.
    if ((marks & kInSwap) != 0) return kSwap;
    if ((marks & kInFault) != 0) return kPageFaults;
    return sample.state == ThreadState::kRunning ? std::optional{kWork} : std::nullopt;
  }

  // All wait while one writes. The rest of the time in which any was busy goes by their shares.
  void split_work(LongPause& pause, TimeRange work, std::span<const Sample* const> samples) {
    std::array<std::vector<TimeRange>, kPauseCauses> ranges;
    std::vector<TimeRange> all;
    for (const Sample* sample : samples) {
      const auto cause = is_worker(sample->thread) ? cause_of(*sample) : std::nullopt;
      if (!cause) continue;
      // A tick or a pick stands for the time around it.
      TimeRange time = time_seen(*sample);
      const Nanos more =
          std::max<Nanos>(static_cast<Nanos>(std::min<std::uint64_t>(sample->weight, kSecond)) -
                              (time.to - time.from),
                          0);
      time = intersection({time.from - more / 2, time.to + more / 2}, work);
      if (time.from >= time.to) continue;
      ranges.at(raw(*cause)).push_back(time);
      all.push_back(time);
    }
    Nanos left = length_of(all);
    for (const PauseCause cause : {PauseCause::kLogWrite, PauseCause::kPerfDataWrite}) {
      left -= pause.times.at(raw(cause)) =
          std::min(length_of(std::exchange(ranges.at(raw(cause)), {})), left);
    }
    std::array<double, kPauseCauses> weights{};
    for (std::size_t cause = 0; cause < kPauseCauses; ++cause) {
      for (const TimeRange& range : ranges.at(cause))
        weights.at(cause) += static_cast<double>(range.to - range.from);
    }
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (std::size_t cause = 0; cause < kPauseCauses && sum > 0; ++cause) {
      pause.times.at(cause) += std::llround(static_cast<double>(left) * weights.at(cause) / sum);
    }
  }

  const Profile& profile_;
  std::vector<std::uint8_t> marks_;
  std::vector<TimeRange> throttled_;
  absl::flat_hash_map<ThreadId, bool> workers_;
};

}  // namespace

const char* pause_cause_key(PauseCause cause) {
  constexpr std::array<const char*, kPauseCauses> kKeys{
      "late_thread", "work",      "no_cpu",           "throttled",  "page_faults",
      "swap",        "log_write", "hsperfdata_write", "unexplained"};
  return kKeys.at(raw(cause));
}

std::vector<LongPause> explain_long_pauses(const Profile& profile, const JvmActivity& jvm) {
  std::vector<LongPause> pauses;
  std::vector<TimeRange> collections;
  for (const Span* pause : jvm.pauses.listed) collections.push_back(range_of(*pause));
  merge_ranges(collections);
  for (const Span* stop : jvm.safepoints.listed) {
    const bool is_apart = pauses.empty() || range_of(*pauses.back().stop).to <= stop->start;
    if (stop->duration >= kLongPause && is_apart)
      pauses.push_back({stop, overlap_with(collections, range_of(*stop)) > 0});
  }
  if (pauses.empty()) return pauses;
  std::vector<std::vector<const Sample*>> samples(pauses.size());
  const ActivityEvents events{profile};
  for (const Sample& sample : profile.unsplit_samples()) {
    if (!events.have(sample) || profile.process_of(sample) != jvm.process) continue;
    const TimeRange time = time_seen(sample);
    auto pause = std::ranges::upper_bound(
        pauses, time.from, {}, [](const LongPause& each) { return range_of(*each.stop).to; });
    for (; pause != pauses.end() && pause->stop->start < time.to; ++pause)
      samples[pause - pauses.begin()].push_back(&sample);
  }
  PauseExplainer explainer{profile, jvm.process};
  for (std::size_t i = 0; i < pauses.size(); ++i) explainer.explain(pauses[i], samples[i]);
  std::ranges::stable_sort(pauses, std::greater{},
                           [](const LongPause& each) { return each.stop->duration; });
  return pauses;
}

std::string describe_causes(const Profile& profile, const LongPause& pause, const OwnCode& own) {
  constexpr double kWorthTelling = 0.03;
  std::string late = "waiting for a thread to stop";
  if (pause.late != nullptr) {
    MainCode code;
    code.add(pause.late->stack, 1);
    late = "waiting for thread " + profile.threads[raw(pause.late->thread)].name + " to stop, in " +
           code.find(own).text;
  }
  const std::array<std::string, kPauseCauses> words{
      late,
      pause.is_collection ? "the collector's work" : "the JVM's work",
      "waiting for a CPU",
      "throttled by its cgroup",
      "page faults",
      "swap",
      "a blocked write of a log",
      "a blocked write of hsperfdata",
      name_of_rest(profile, pause.time_of(PauseCause::kUnexplained))};
  std::array<std::size_t, kPauseCauses> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t cause) { return pause.times.at(cause); });
  std::vector<std::string> parts;
  for (const std::size_t cause : order) {
    if (ratio(pause.times.at(cause), pause.stop->duration) >= kWorthTelling)
      parts.push_back(format_duration(pause.times.at(cause)) + " " + words.at(cause));
  }
  return absl::StrJoin(parts, "; ");
}

}  // namespace jvmbpf
