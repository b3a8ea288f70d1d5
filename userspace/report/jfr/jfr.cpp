#include <algorithm>

#include "userspace/report/formats.h"
#include "userspace/report/jfr/constants.h"

namespace jvmbpf {
namespace {

// What an event's fields are filled from.
struct JfrSource {
  JfrConstants& constants;
  const Event& event;
  const Sample& sample;
  StackId stack;
  std::string_view leaf_class;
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
  const JfrEventField start{{"startTime", "long", kInline, "jdk.jfr.Timestamp", "TICKS"},
                            [](Source from, JfrValues& to) { to.number(from.sample.time); }};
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
        {{"duration", "long", kInline, "jdk.jfr.Timespan", "TICKS"}, weight},
        event_thread,
        stack,
        {{"monitorClass", kJfrClass, kPooled}, leaf_class},
        {{"previousOwner", kJfrThread, kPooled}, none},
        {{"address", "long", kInline, "jdk.jfr.MemoryAddress"}, none}}},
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
  return JfrChunk{std::move(types)};
}

}  // namespace

Result<void> write_jfr(const Profile& profile, const View& view, Output& out) {
  TRY_VALUE(range, select_samples(profile, view));
  const std::vector<JfrEventType> types = jfr_event_types();
  JfrChunk chunk = declare_jfr_types(types);
  JfrConstants constants{profile, chunk};
  for (const Event& event : profile.events) {
    if (!view.event.empty() && &event != &profile.events[raw(range.event)]) continue;
    View one_event = view;
    one_event.event = event.name;
    TRY_VALUE(selection, select_samples(profile, one_event));
    // A line of a folded file stands for many samples, which only the last type can say.
    const auto last = types.end() - 1;
    const JfrEventType& type =
        profile.format_version == 0
            ? *last
            : *std::ranges::find(types.begin(), last, event.name, &JfrEventType::event);

    for (const Sample* sample : selection.samples) {
      JfrSource source{constants, event, *sample, sample->stack, {}};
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
  chunk.write(profile.info.start_unix_time, range.from, range.to, out);
  return {};
}

}  // namespace jvmbpf
