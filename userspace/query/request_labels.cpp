#include "userspace/query/request_labels.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <span>

#include "userspace/profile/request_span.h"
#include "userspace/query/idle_filter.h"

namespace jvmbpf {
namespace {

// Bits.
constexpr std::uint8_t kIsIdle = 1, kTakesTurns = 2;

// Where tasks take turns on a thread, no system call shows it.
std::uint8_t request_marks_of(const Frame& frame) {
  const std::string_view name = frame.name;
  const bool takes_turns = name.starts_with("jdk.internal.vm.Continuation.") ||
                           name == "java.lang.VirtualThread.runContinuation" ||
                           name.starts_with("kotlinx.coroutines.") || name == "runtime.goexit" ||
                           name == "runtime.mcall" || name == "runtime.mstart";
  return (takes_turns ? kTakesTurns : 0) | (waits_for_work(frame) ? kIsIdle : 0);
}

class RequestLabeller {
 public:
  RequestLabeller(Profile& profile, std::span<const Span> spans) : profile_(profile) {
    for (const Span& span : spans) {
      if (span.kind != kSpanRequest || !span.thread) continue;
      by_length_[{*span.thread, span.duration}].push_back({{span.start, span.start}, &span});
      const TimeRange served = facts_of_request(span).served;
      if (served.from < served.to) by_thread_[key_of(*span.thread)].push_back({served, &span});
    }
    const auto end_of = [](const Stretch& stretch) { return stretch.time.to; };
    for (auto& entry : by_length_) std::ranges::sort(entry.second, {}, end_of);
    for (auto& entry : by_thread_) std::ranges::sort(entry.second, {}, end_of);
  }

  [[nodiscard]] bool has_requests() const { return !by_length_.empty(); }

  void label(std::span<Sample> samples) {
    std::vector<std::pair<Sample*, const Span*>> found;
    absl::flat_hash_set<const Span*> left;  // Its thread went back to its pool, for any other work.
    for (Sample& sample : samples) {
      const Event& event = profile_.events[raw(sample.event)];
      // A snapshot's sample may have the time of its file's start.
      if (sample.labels != LabelsId{} || sample.is_spread || event.timing == Timing::kSnapshot)
        continue;
      if (event.quantity == Quantity::kRequestTime) {
        const Span* own = span_at(by_length_, {sample.thread, sample.duration}, sample);
        if (own != nullptr) sample.labels = labels_of(*own);
      } else if (const Span* span = span_at(by_thread_, key_of(sample.thread), sample)) {
        // The frames that have marks lie near the root, which a cut stack lacks.
        const std::uint8_t marks = marks_of(sample.stack);
        if ((marks & kIsIdle) != 0) left.insert(span);
        if (marks == 0 && sample.cut == 0) found.emplace_back(&sample, span);
      }
    }
    for (const auto& [sample, span] : found) {
      if (!left.contains(span)) sample->labels = labels_of(*span);
    }
  }

 private:
  struct Stretch {
    TimeRange time;
    const Span* span;
  };
  template <typename Key>
  using Stretches = absl::flat_hash_map<Key, std::vector<Stretch>>;

  // A thread that is renamed has several ids.
  [[nodiscard]] std::pair<ProcessId, Pid> key_of(ThreadId id) const {
    return {profile_.threads[raw(id)].process, profile_.threads[raw(id)].tid};
  }

  // Samples' times are rounded down to microseconds.
  template <typename Key>
  static const Span* span_at(const Stretches<Key>& all, const Key& key, const Sample& sample) {
    const auto found = all.find(key);
    if (found == all.end()) return nullptr;
    const auto stretch = std::ranges::lower_bound(found->second, sample.seen_at(), {},
                                                  [](const Stretch& each) { return each.time.to; });
    const bool is_inside =
        stretch != found->second.end() && stretch->time.from < sample.seen_at() + kMicrosecond;
    return is_inside ? stretch->span : nullptr;
  }

  // Not mark_stacks(), which would go through all earlier files' stacks for each file.
  std::uint8_t marks_of(StackId stack) {
    const auto [marks, added] = stack_marks_.try_emplace(stack, 0);
    for (; added && stack != kEmptyStack; stack = profile_.stacks[raw(stack)].parent) {
      const FrameId frame = profile_.stacks[raw(stack)].frame;
      const auto [of_frame, is_new] = frame_marks_.try_emplace(frame);
      if (is_new) of_frame->second = request_marks_of(profile_.frames[frame]);
      marks->second |= of_frame->second;
    }
    return marks->second;
  }

  LabelsId labels_of(const Span& span) {
    const std::string_view trace = span.detail(kLabelTrace);
    const auto [entry, added] =
        labels_.try_emplace({span.name, trace}, static_cast<LabelsId>(profile_.labels.size()));
    if (added) {
      Labels& labels = profile_.labels.emplace_back(Labels{{kLabelRequest, span.name}});
      if (!trace.empty()) labels.emplace(kLabelTrace, trace);
    }
    return entry->second;
  }

  Profile& profile_;
  Stretches<std::pair<ThreadId, Nanos>> by_length_;  // For each request's own sample.
  Stretches<std::pair<ProcessId, Pid>> by_thread_;
  absl::flat_hash_map<StackId, std::uint8_t> stack_marks_;
  absl::flat_hash_map<FrameId, std::uint8_t> frame_marks_;
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, LabelsId> labels_;
};

}  // namespace

void label_with_requests(const ProfileMark& mark, Profile& profile) {
  RequestLabeller labeller{profile, std::span{profile.spans}.subspan(mark.spans)};
  if (labeller.has_requests()) labeller.label(std::span{profile.samples}.subspan(mark.samples));
}

}  // namespace jvmbpf
