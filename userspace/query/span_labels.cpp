#include "userspace/query/span_labels.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <span>

#include "userspace/profile/ranges.h"
#include "userspace/profile/request_span.h"
#include "userspace/query/idle_filter.h"
#include "userspace/query/label_sets.h"
#include "userspace/query/own_code.h"

namespace jvmbpf {
namespace {

// What a stack says of whose work it may be.
struct WorkMarks {
  bool is_idle = false;
  bool is_on_carrier = false;
  bool takes_turns = false;  // With other tasks on its thread, which no system call shows.
  bool fills_future = false;
  std::string_view task{};  // The first method below that which is not the JDK's.
};

WorkMarks marks_below(WorkMarks marks, const Frame& frame) {
  const std::string_view name = frame.name;
  marks.is_idle |= waits_for_work(frame);
  marks.is_on_carrier |= name.starts_with("jdk.internal.vm.Continuation.") ||
                         name == "java.lang.VirtualThread.runContinuation";
  marks.takes_turns |= name.starts_with("kotlinx.coroutines.") || name == "runtime.goexit" ||
                       name == "runtime.mcall" || name == "runtime.mstart";
  const bool is_future = name.find("Future") != std::string_view::npos &&
                         (name.ends_with(".run") || name.ends_with(".exec"));
  if (marks.fills_future && marks.task.empty() && !is_future && is_java_frame(frame.kind) &&
      !is_of_jdk(name) && !is_generated_class(name)) {
    marks.task = name;
  }
  marks.fills_future |= is_future;
  return marks;
}

// Spans, or parts of them, by thread. Those of one thread may lie within each other.
template <typename Key>
class Stretches {
 public:
  void add(const Key& key, TimeRange time, const Span& span) {
    by_key_[key].push_back({time, &span});
  }

  void sort() {
    for (auto& [key, stretches] : by_key_) {
      std::ranges::sort(stretches, {}, [](const Stretch& each) {
        return std::pair{each.time.from, -each.time.to};
      });
      for (std::size_t i = 1; i < stretches.size(); ++i) {
        const Stretch* outer = &stretches[i - 1];
        while (outer != nullptr && outer->time.to < stretches[i].time.to) outer = outer->outer;
        stretches[i].outer = outer;
      }
    }
  }

  // From the innermost outwards. Samples' times are rounded down to microseconds.
  [[nodiscard]] std::vector<const Span*> at(const Key& key, const Sample& sample) const {
    constexpr std::size_t kMostNested = 64;
    std::vector<const Span*> spans;
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return spans;
    const auto later = std::ranges::lower_bound(found->second, sample.seen_at() + kMicrosecond, {},
                                                [](const Stretch& each) { return each.time.from; });
    const Stretch* stretch = later == found->second.begin() ? nullptr : &later[-1];
    for (std::size_t i = 0; stretch != nullptr && i < kMostNested; ++i, stretch = stretch->outer) {
      if (stretch->time.to >= sample.seen_at()) spans.push_back(stretch->span);
    }
    return spans;
  }

  [[nodiscard]] bool empty() const { return by_key_.empty(); }

 private:
  struct Stretch {
    TimeRange time;
    const Span* span;
    const Stretch* outer = nullptr;
  };
  absl::flat_hash_map<Key, std::vector<Stretch>> by_key_;
};

class SpanLabeller {
 public:
  SpanLabeller(Profile& profile, std::span<const Span> spans) : profile_(profile), sets_(profile) {
    for (const Span& span : spans) {
      if (!span.thread) continue;
      const ThreadKey thread = profile.key_of(*span.thread);
      if (span.kind == kSpanApi && !span.details.empty())
        labelled_.add(thread, range_of(span), span);
      if (span.kind == kSpanTask) tasks_.add(thread, range_of(span), span);
      if (span.kind != kSpanRequest) continue;
      by_length_.add({*span.thread, span.duration}, {span.start, span.start}, span);
      const TimeRange served = facts_of_request(span).served;
      if (served.from < served.to) served_.add(thread, served, span);
    }
    by_length_.sort();
    for (auto* each : {&labelled_, &tasks_, &served_}) each->sort();
  }

  void label(std::span<Sample> samples) {
    if (by_length_.empty() && labelled_.empty()) return;
    for (Sample& sample : samples) {
      const Event& event = profile_.events[raw(sample.event)];
      // A snapshot's sample may have the time of its file's start.
      if (sample.is_spread || event.timing == Timing::kSnapshot) continue;
      if (event.quantity != Quantity::kRequestTime) {
        place(sample);
      } else if (const auto own = by_length_.at({sample.thread, sample.duration}, sample);
                 !own.empty()) {
        add_request(sample, *own.front());
      }
    }
    for (const auto& [sample, span] : in_requests_) {
      if (!left_.contains(span)) add_request(*sample, *span);
    }
    for (auto& [span, in_task] : in_tasks_) label_last_task(*span, in_task);
  }

 private:
  void place(Sample& sample) {
    const ThreadKey thread = profile_.key_of(sample.thread);
    for (const Span* span : labelled_.at(thread, sample)) {
      for (const auto& [key, value] : span->details) sets_.add(sample, key, value);
    }
    // The frames that have marks lie near the root, which a cut stack lacks.
    if (const auto requests = served_.at(thread, sample); !requests.empty()) {
      const WorkMarks marks = marks_of(sample.stack);
      const bool is_virtual = profile_.threads[raw(sample.thread)].virtual_id != 0;
      if (marks.is_idle) left_.insert(requests.front());
      if (!marks.takes_turns && (is_virtual || !marks.is_on_carrier) && sample.cut == 0) {
        in_requests_.emplace_back(&sample, requests.front());
      }
    } else if (const auto tasks = tasks_.at(thread, sample); !tasks.empty() && sample.cut == 0) {
      in_tasks_[tasks.front()].push_back(&sample);
    }
  }

  // Before it, the thread may have run others, for which nobody waited.
  void label_last_task(const Span& span, std::vector<Sample*>& samples) {
    std::ranges::sort(samples, std::greater{}, &Sample::seen_at);
    std::string_view task;
    for (Sample* sample : samples) {
      const WorkMarks marks = marks_of(sample->stack);
      if (task.empty()) task = marks.task;
      if (!marks.fills_future || (!marks.task.empty() && marks.task != task)) return;
      add_request(*sample, span);
      sets_.add(*sample, kLabelDelegated, "true");
    }
  }

  // Not mark_stacks(), which would go through all earlier files' stacks for each file.
  WorkMarks marks_of(StackId stack) {
    std::vector<StackId> unmarked;
    for (; !marks_.contains(stack); stack = profile_.stacks[raw(stack)].parent)
      unmarked.push_back(stack);
    WorkMarks marks = marks_[stack];
    for (; !unmarked.empty(); unmarked.pop_back()) {
      marks = marks_below(marks, profile_.frames[profile_.stacks[raw(unmarked.back())].frame]);
      marks_[unmarked.back()] = marks;
    }
    return marks;
  }

  void add_request(Sample& sample, const Span& span) {
    sets_.add(sample, kLabelRequest, span.name);
    sets_.add(sample, kLabelTrace, span.detail(kLabelTrace));
  }

  Profile& profile_;
  LabelSets sets_;
  Stretches<std::pair<ThreadId, Nanos>> by_length_;  // For each request's own sample.
  Stretches<ThreadKey> labelled_, tasks_, served_;
  absl::flat_hash_map<StackId, WorkMarks> marks_{{kEmptyStack, WorkMarks{}}};
  std::vector<std::pair<Sample*, const Span*>> in_requests_;
  absl::flat_hash_set<const Span*> left_;  // Its thread went back to its pool, for any other work.
  std::map<const Span*, std::vector<Sample*>> in_tasks_;
};

}  // namespace

void label_from_spans(const ProfileMark& mark, Profile& profile) {
  SpanLabeller{profile, std::span{profile.spans}.subspan(mark.spans)}.label(
      std::span{profile.samples}.subspan(mark.samples));
}

}  // namespace jvmbpf
