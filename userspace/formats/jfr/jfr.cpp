#include <algorithm>
#include <cmath>
#include <map>

#include "userspace/formats/jfr/span_events.h"
#include "userspace/formats/output.h"
#include "userspace/query/jvm_activity.h"
#include "userspace/query/selection.h"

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

// A `lock` sample begins with its span.
class LockSpans {
 public:
  explicit LockSpans(const Timeline& timeline) {
    for (const Span* span : timeline.spans) {
      if (span->kind == "lock" && span->thread) by_start_[{*span->thread, span->start}] = span;
    }
  }

  // Samples' times are kept in microseconds.
  [[nodiscard]] const Span* of(const Sample& sample) const {
    const auto found = by_start_.lower_bound({sample.thread, sample.time - kMicrosecond});
    const std::pair latest{sample.thread, sample.time + kMicrosecond};
    return found != by_start_.end() && found->first <= latest ? found->second : nullptr;
  }

 private:
  std::map<std::pair<ThreadId, Nanos>, const Span*> by_start_;
};

struct JfrEventField {
  JfrField field;
  void (*write)(const JfrSource&, JfrValues&);
};

struct JfrEventType {
  Quantity quantity;  // The last row takes any other.
  std::string_view name;
  std::string_view label;

  std::vector<JfrEventField> fields;  // The start comes first, and a duration second.
};

constexpr std::string_view kJfrPark = "jdk.ThreadPark";
constexpr std::string_view kJfrSetting = "jdk.ActiveSetting";

std::vector<JfrEventType> jfr_event_types() {
  using enum JfrField::Storage;
  using Source = const JfrSource&;
  const auto weight = [](Source from, JfrValues& to) { to.number(from.sample.weight); };
  const auto none = [](Source /*from*/, JfrValues& to) { to.number(0); };
  const auto unknown = [](Source /*from*/, JfrValues& to) { to.number(std::uint64_t{1} << 63); };
  const auto leaf_class = [](Source from, JfrValues& to) {
    to.number(from.leaf_class.empty() ? 0 : from.constants.java_class(from.leaf_class));
  };
  const auto thread = [](Source from, JfrValues& to) {
    to.number(from.constants.thread(from.sample.thread));
  };
  const JfrEventField start{
      {"startTime", "long", kInline, "jdk.jfr.Timestamp", "TICKS"},
      [](Source from, JfrValues& to) { to.number(std::max<Nanos>(from.sample.time, 0)); }};
  const JfrEventField duration{{"duration", "long", kInline, "jdk.jfr.Timespan", "TICKS"}, weight};
  const JfrEventField address{{"address", "long", kInline, "jdk.jfr.MemoryAddress"}, none};
  const auto holder = [](Source from, JfrValues& to) {
    const std::string name{from.wait != nullptr ? from.wait->detail("holder") : ""};
    if (name.empty()) return void(to.number(0));
    const auto tid = static_cast<Pid>(from.wait->number("holder_tid"));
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
      {Quantity::kCpuTime,
       "jdk.ExecutionSample",
       "Method Profiling Sample",
       {start, {{"sampledThread", kJfrThread, kPooled}, thread}, stack, state}},
      {Quantity::kAllocatedHeap,
       "jdk.ObjectAllocationSample",
       "Object Allocation Sample",
       {start,
        event_thread,
        stack,
        {{"objectClass", kJfrClass, kPooled}, leaf_class},
        {{"weight", "long", kInline, "jdk.jfr.DataAmount", "BYTES"}, weight}}},
      {Quantity::kLockWaitTime,
       "jdk.JavaMonitorEnter",
       "Java Monitor Blocked",
       {start,
        duration,
        event_thread,
        stack,
        {{"monitorClass", kJfrClass, kPooled}, leaf_class},
        {{"previousOwner", kJfrThread, kPooled}, holder},
        address}},
      {Quantity::kLockWaitTime,
       kJfrPark,
       "Java Thread Park",
       {start,
        duration,
        event_thread,
        stack,
        {{"parkedClass", kJfrClass, kPooled}, leaf_class},
        {{"timeout", "long", kInline, "jdk.jfr.Timespan", "NANOSECONDS"}, unknown},
        {{"until", "long", kInline, "jdk.jfr.Timestamp", "MILLISECONDS_SINCE_EPOCH"}, unknown},
        address}},
      {Quantity::kExceptions,
       "jdk.JavaExceptionThrow",
       "Java Exception",
       {start,
        event_thread,
        stack,
        {{"thrownClass", kJfrClass, kPooled}, leaf_class},
        {{"count", "long"}, weight}}},
      {Quantity::kOther,
       "jvmbpf.Sample",
       "Sample",
       {start,
        {duration.field,
         [](Source from, JfrValues& to) {
           to.number(from.sample.is_spread ? 0 : from.sample.duration);
         }},
        event_thread,
        stack,
        state,
        {{"event", kJfrString}, [](Source from, JfrValues& to) { to.text(from.event.name); }},
        {{"value", "long"}, weight},
        {{"unit", kJfrString}, [](Source from, JfrValues& to) { to.text(from.event.unit); }}}},
  };
}

// jdk.ExecutionSample has no weight, so a sample of a lower frequency becomes several.
class TickSplitter {
 public:
  TickSplitter(const Event& event, const Selection& selection) {
    constexpr double kMostGrowth = 64;
    double total = 0;
    for (const Sample* sample : selection.samples) total += static_cast<double>(sample->weight);
    const auto samples = static_cast<double>(selection.samples.size() + 1);
    tick_ = std::max({static_cast<double>(event.period), total / samples / kMostGrowth, 1.0});
  }

  [[nodiscard]] Nanos tick() const { return std::llround(std::min(tick_, 1e18)); }

  std::int64_t ticks_of(const Sample& sample) {
    double& owed = owed_[sample.stack];
    owed += static_cast<double>(sample.weight) / tick_;
    const double ticks = std::floor(owed + 0.5);
    owed -= ticks;
    return static_cast<std::int64_t>(ticks);
  }

 private:
  double tick_;
  std::map<StackId, double> owed_;  // What rounding has left over.
};

JfrChunk declare_jfr_types(const std::vector<JfrEventType>& event_types) {
  std::vector<JfrType> types = jfr_value_types();
  for (const JfrEventType& event_type : event_types) {
    types.push_back({event_type.name, JfrType::Role::kEvent, {}, event_type.label});
    for (const JfrEventField& each : event_type.fields) types.back().fields.push_back(each.field);
  }
  types.push_back({kJfrSetting,
                   JfrType::Role::kEvent,
                   {event_types[0].fields[0].field,
                    {"id", "long"},
                    {"name", kJfrString},
                    {"value", kJfrString}},
                   "Recording Setting"});
  std::ranges::move(jfr_span_types(), std::back_inserter(types));
  return JfrChunk{std::move(types)};
}

void add_jfr_samples(const Selection& selection, const std::vector<JfrEventType>& types,
                     JfrConstants& constants, JfrChunk& chunk) {
  const Profile& profile = selection.profile;
  const Event& event = selection.event();
  const LockSpans waits{*selection.timeline};
  const auto last = types.end() - 1;
  const auto usual =
      event.quantity == Quantity::kOther
          ? last
          : std::ranges::find(types.begin(), last, event.quantity, &JfrEventType::quantity);
  if (event.quantity == Quantity::kIoTime) add_jfr_io(selection, constants, chunk);

  TickSplitter splitter{event, selection};
  if (event.quantity == Quantity::kCpuTime && !selection.samples.empty()) {
    JfrValues period;
    period.number(selection.from).number(chunk.id_of(usual->name)).text("period");
    chunk.add_event(kJfrSetting, period.text(std::to_string(splitter.tick()) + " ns"));
  }
  for (const Sample* sample : selection.samples) {
    const Span* wait = event.quantity == Quantity::kLockWaitTime ? waits.of(*sample) : nullptr;
    const bool is_park = wait != nullptr && wait->detail("type") == "park";
    const JfrEventType& type =
        is_park ? *std::ranges::find(types, kJfrPark, &JfrEventType::name) : *usual;
    JfrSource source{constants, event, *sample, sample->stack, {}, wait};
    // The JDK's own types have a field for the class.
    if (event.leaf == LeafKind::kClass && usual != last && sample->stack != kEmptyStack) {
      const StackNode& leaf = profile.stacks[raw(sample->stack)];
      if (const Frame frame = profile.frames[leaf.frame]; frame.kind == FrameKind::kLabel) {
        source.leaf_class = frame.name;
        source.stack = leaf.parent;
      }
    }
    JfrValues values;
    for (const JfrEventField& field : type.fields) field.write(source, values);
    for (auto copies = type.quantity == Quantity::kCpuTime ? splitter.ticks_of(*sample) : 1;
         copies > 0; --copies) {
      chunk.add_event(type.name, values);
    }
  }
}

}  // namespace

Result<void> write_jfr(const Selection& selection, Output& out) {
  const std::vector<JfrEventType> types = jfr_event_types();
  JfrChunk chunk = declare_jfr_types(types);
  JfrConstants constants{selection.profile, chunk};
  for (const Selection& event : asked_events(selection))
    add_jfr_samples(event, types, constants, chunk);
  add_jfr_timeline(selection, constants, chunk);
  chunk.write(selection.profile.info.start_unix_time, selection.from, selection.to, out);
  return {};
}

}  // namespace jvmbpf
