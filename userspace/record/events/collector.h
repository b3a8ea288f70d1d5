#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "base/frame_table.h"
#include "userspace/record/events/event_request.h"
#include "userspace/record/kernel/raw_sample.h"
#include "userspace/record/pipeline/batch.h"

namespace jvmbpf {

class Resolver;
class Sampler;
class Target;
struct AgentProbe;
struct ProcessImage;
struct RecordOptions;

// The parts of a recording under way. They outlive every Collector.
struct Session {
  const RecordOptions& options;
  Target& target;
  Sampler& sampler;
  Resolver& resolver;
  FrameTable& frames;
  std::function<void(std::string_view)> warn = [](std::string_view) {};  // Tells the user at once.
  std::weak_ptr<AgentProbe> agent_probe{};  // Shared by its AgentEvents.
};

// Adds one kind of thing to a recording. It is made ready by its factory, which does all that is
// slow or likely to fail, and runs on the reader thread, which it must never hold up.
class Collector {
 public:
  virtual ~Collector() = default;

  virtual Result<void> start(Batch& /*batch*/) { return {}; }
  // Ten times a second or more.
  virtual void each_round(Batch& /*batch*/) {}
  // For one that can't wait for the usual round.
  [[nodiscard]] virtual Nanos wants_round_by() const { return std::numeric_limits<Nanos>::max(); }
  // Just before a chunk of the file ends, about once a second, and before the last one.
  virtual void each_chunk(Nanos /*time*/, Batch& /*batch*/) {}
  // After each_chunk(), when `watch` ends a file and goes on. A sample that is held for long must
  // be written in each file, or its frames may be collected.
  virtual void end_file(Batch& /*batch*/) {}
  // `watch` has changed the time between ticks.
  virtual void set_period(Nanos /*period*/, Batch& /*batch*/) {}
  // Records that it has sent are still delivered after this, and then comes finish().
  virtual void stop() {}
  virtual void finish(Nanos /*end*/, Batch& /*batch*/) {}

  [[nodiscard]] virtual std::uint64_t map_bytes() const { return 0; }
};

// A Collector of samples: one `-e`.
class EventSource : public Collector {
 public:
  [[nodiscard]] virtual Event describe() const = 0;

  // Takes the sample made from a record that its BPF program sent. It may change, hold or drop it.
  virtual void take(ProcessImage& /*image*/, const sample_record& /*record*/, StagedSample sample,
                    Batch& batch) {
    batch.samples.push_back(std::move(sample));
  }
};

// Its records and samples must carry `id`.
using MakeEventSource = Result<std::unique_ptr<EventSource>>(const EventRequest& request,
                                                             EventId id, Session& session);

// One for each of session.options.events, in order.
Result<std::vector<std::unique_ptr<EventSource>>> make_event_sources(Session& session);
// Those that `-e` takes by a fixed name, but for counters.
std::vector<std::string> built_in_event_names();
// Whether it is a counter, a tracepoint or a probe.
bool counts_hits(const EventRequest& request);
// Those that every recording has.
std::vector<std::unique_ptr<Collector>> make_standing_collectors(Session& session);

// Each is in a file of its own, and has a row in collectors.cpp.
MakeEventSource make_cpu_event;
MakeEventSource make_method_event;
MakeEventSource make_wall_event;
MakeEventSource make_io_event;
MakeEventSource make_allocation_event;
MakeEventSource make_heap_event, make_lock_event, make_exception_event;
std::unique_ptr<Collector> make_native_malloc(Session& session);  // Null without `-e malloc`.
std::unique_ptr<Collector> make_memory_gauges(Session& session);
std::unique_ptr<Collector> make_time_gauges(Session& session);
std::unique_ptr<Collector> make_jvm_timeline(Session& session);
MakeEventSource make_histogram_event;

MakeEventSource make_counter_event, make_tracepoint_event, make_kprobe_event, make_uprobe_event,
    make_usdt_event, make_ttsp_event;
std::unique_ptr<Collector> make_recording_window(Session& session);

}  // namespace jvmbpf
