#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "userspace/events/event_source.h"
#include "userspace/events/jvms.h"

namespace jvmbpf {

enum EventTrait : std::uint8_t {
  kIsTicks = 1,           // Just the source's own ticks, which every source has. It starts first.
  kFollowsFrequency = 2,  // So lowering that makes it cheaper.
  kNeedsBpf = 4,          // It has BPF programs of its own.
  kHasBursts = 8,         // So the ring must be larger.
  kObeysWindow = 16,      // Of --begin and --end.
  kHelperSamples = 32,    // So that starts last, just before the recording.
};

// All that the recorder knows of an event.
struct EventKind {
  std::string_view name;  // One that ends in a colon is a prefix.
  MakeEventSource* make;
  unsigned traits;
  AskAgent* ask_agent = nullptr;
  MakeEventHelper* make_helper = nullptr;

  [[nodiscard]] bool has(EventTrait trait) const { return (traits & trait) != 0; }
};

// The error suggests what may have been meant.
Result<EventKind> find_event_kind(const std::string& name);

// Those that `-e` takes by a fixed name, but for counters.
std::vector<std::string> built_in_event_names();

// What no `-e` asks for: the window of --begin and --end, and what every recording has.
std::unique_ptr<Collector> make_recording_window(Session& session);
std::vector<std::unique_ptr<Collector>> make_standing_collectors(Session& session);

}  // namespace jvmbpf
