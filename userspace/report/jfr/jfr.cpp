#include <algorithm>
#include <map>

#include "userspace/report/formats.h"
#include "userspace/report/jfr/span_events.h"
#include "userspace/report/jvm_activity.h"

namespace jvmbpf {
namespace {

// What an event's fields are filled from.
struct JfrSource {
  JfrConstants& constants;
  const Event& event;
  const Sample& sample;
  StackId stack;
  std::string_view leaf_class;
  const Span* wait;  // The span of a `lock` sample, or null.
};

// A `lock` sample comes at the end of its span.
class LockSpans {
 public:
  explicit LockSpans(const Profile& profile) {
    for (const Span& span : profile.spans) {
      if (span.kind == "lock" && span.thread)
        by_end_[{*span.thread, span.start + span.duration}] = &span;
    }
  }

  // Samples' times are kept in microseconds.
  [[nodiscard]] const Span* of(const Sample& sample) const {
    const auto found = by_end_.lower_bound({sample.thread, sample.time - kMicrosecond});
    const std::pair latest{sample.thread, sample.time + kMicrosecond};
    return found != by_end_.end() && found->first <= latest ? found->second : nullptr;
  }

 private:
  std::map<std::pair<ThreadId, Nanos>, const Span*> by_end_;
};

struct JfrEventField {
  JfrField field;
  void (*write)(const JfrSource&, JfrValues&);
};

struct JfrEventType {
  std::string_view event;  // Ours. The last row takes any other.
  std::string_view name;
  std::string_view label;
  bool leaf_is_class = false;         // The class has a field, and leaves the stack.
  std::vector<JfrEventField> fields;  // The start comes first, and a duration second.
};

constexpr std::string_view kParkRow = "lock park";

std::vector<JfrEventType> jfr_event_types() {
  using enum JfrField::Storage;
  using Source = const JfrSource&;
  const auto weight = [](Source from, JfrValues& to) { to.number(from.sample.weight); };
  const auto none = [](Source /*from*/, JfrValues& to) { to.number(0); };
  const auto leaf_class = [](Source from, JfrValues& to) {
    to.number(from.leaf_class.empty() ? 0 : from.constants.java_class(from.leaf_class));
  };
  const auto thread = [](Source from, JfrValues& to) {
    to.number(from.constants.thread(from.sample.thread));
  };
  const JfrEventField start{
      {"startTime", "long", kInline, "jdk.jfr.Timestamp", "TICKS"}, [](Source from, JfrValues& to) {
        to.number(from.wait != nullptr ? std::max<Nanos>(from.wait->start, 0) : from.sample.time);
      }};
  const JfrEventField duration{{"duration", "long", kInline, "jdk.jfr.Timespan", "TICKS"}, weight};
  const JfrEventField address{{"address", "long", kInline, "jdk.jfr.MemoryAddress"}, none};
  const auto holder = [](Source from, JfrValues& to) {
    const std::string name{from.wait != nullptr ? span_detail(*from.wait, "holder") : ""};
    if (name.empty()) return void(to.number(0));
    const auto tid = static_cast<Pid>(span_number(*from.wait, "holder_tid"));
    to.number(from.constants.thread(Thread{from.wait->process, tid, name}));
  };
  const JfrEventField event_thread{{"eventThread", kJfrThread, kPooled}, thread};
  const JfrEventField stack{{"stackTrace", kJfrStackTrace, kPooled},
                            [](Source from, JfrValues& to) {
                              to.number(from.constants.stack(from.stack, from.sample.cut != 0));
                            }};
  const JfrEventField state{{"state", kJfrThreadState, kPooled}, [](Source from, JfrValues& to) {
                              to.number(from.constants.state(from.sample.state));
                            }};
  return {
      {"cpu",
       "jdk.ExecutionSample",
       "Method Profiling Sample",
       false,
       {start, {{"sampledThread", kJfrThread, kPooled}, thread}, stack, state}},
      {"alloc",
       "jdk.ObjectAllocationSample",
       "Object Allocation Sample",
       true,
       {start,
        event_thread,
        stack,
        {{"objectClass", kJfrClass, kPooled}, leaf_class},
        {{"weight", "long", kInline, "jdk.jfr.DataAmount", "BYTES"}, weight}}},
      {"lock",
       "jdk.JavaMonitorEnter",
       "Java Monitor Blocked",
       true,
       {start,
        duration,
        event_thread,
        stack,
        {{"monitorClass", kJfrClass, kPooled}, leaf_class},
        {{"previousOwner", kJfrThread, kPooled}, holder},
        address}},
      {kParkRow,
       "jdk.ThreadPark",
       "Java Thread Park",
       true,
       {start,
        duration,
        event_thread,
        stack,
        {{"parkedClass", kJfrClass, kPooled}, leaf_class},
        address}},
      {"exceptions",
       "jdk.JavaExceptionThrow",
       "Java Exception",
       true,
       {start,
        event_thread,
        stack,
        {{"thrownClass", kJfrClass, kPooled}, leaf_class},
        {{"count", "long"}, weight}}},
      {"",
       "jvmbpf.Sample",
       "Sample",
       false,
       {start,
        event_thread,
        stack,
        state,
        {{"event", kJfrString}, [](Source from, JfrValues& to) { to.text(from.event.name); }},
        {{"value", "long"}, weight},
        {{"unit", kJfrString}, [](Source from, JfrValues& to) { to.text(from.event.unit); }}}},
  };
}

JfrChunk declare_jfr_types(const std::vector<JfrEventType>& event_types) {
  std::vector<JfrType> types = jfr_value_types();
  for (const JfrEventType& event_type : event_types) {
    types.push_back({event_type.name, JfrType::Role::kEvent, {}, event_type.label});
    for (const JfrEventField& each : event_type.fields) types.back().fields.push_back(each.field);
  }
  std::ranges::move(jfr_span_types(), std::back_inserter(types));
  return JfrChunk{std::move(types)};
}

}  // namespace

Result<void> write_jfr(const Profile& profile, const View& view, Output& out) {
  TRY_VALUE(range, select_samples(profile, view));
  const std::vector<JfrEventType> types = jfr_event_types();
  JfrChunk chunk = declare_jfr_types(types);
  JfrConstants constants{profile, chunk};
  const LockSpans waits{profile};
  for (const Event& event : profile.events) {
    if (!view.event.empty() && &event != &profile.events[raw(range.event)]) continue;
    View one_event = view;
    one_event.event = event.name;
    TRY_VALUE(selection, select_samples(profile, one_event));
    // A line of a folded file stands for many samples, which only the last type can say.
    const auto last = types.end() - 1;
    const auto row_for = [&](std::string_view name) -> const JfrEventType& {
      if (profile.format_version == 0) return *last;
      return *std::ranges::find(types.begin(), last, name, &JfrEventType::event);
    };
    if (event.name == "io") add_jfr_io(profile, selection, constants, chunk);

    for (const Sample* sample : selection.samples) {
      const Span* wait = event.name == "lock" ? waits.of(*sample) : nullptr;
      const bool is_park = wait != nullptr && span_detail(*wait, "type") == "park";
      const JfrEventType& type = row_for(is_park ? kParkRow : event.name);
      JfrSource source{constants, event, *sample, sample->stack, {}, wait};
      if (type.leaf_is_class && sample->stack != kEmptyStack) {
        const StackNode& leaf = profile.stacks[raw(sample->stack)];
        if (const Frame frame = profile.frames[leaf.frame]; frame.kind == FrameKind::kLabel) {
          source.leaf_class = frame.name;
          source.stack = leaf.parent;
        }
      }
      JfrValues values;
      for (const JfrEventField& field : type.fields) field.write(source, values);
      chunk.add_event(type.name, values);
    }
  }
  add_jfr_timeline(profile, range, constants, chunk);
  chunk.write(profile.info.start_unix_time, range.from, range.to, out);
  return {};
}

}  // namespace jvmbpf
