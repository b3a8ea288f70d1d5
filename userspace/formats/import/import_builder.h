#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// Thrown for a file that is past a limit, or of which nothing can be shown.
struct ImportRefused {
  Error error;
};

// So that sums and differences of a file's times can't overflow. It is in the year 2107.
constexpr Nanos kLatestImportTime = (Nanos{1} << 62) - (Nanos{1} << 58);
// Of a file, or of anything in it: over a year.
constexpr Nanos kLongestImportTime = Nanos{1} << 55;

constexpr std::size_t kMostImportedEvents = 256;

struct ImportedStack {
  StackId id = kEmptyStack;
  std::uint16_t cut = 0;
};

// What `record -e NAME` gives, if that has this unit. Otherwise an event of no known quantity.
Event event_like_ours(const std::string& name, const std::string& unit);

// Adds one file of another profiler to a Profile, within limits on memory, text and totals. Times
// are on the file's own clock, and events have ids of the file's own, until finish().
class ImportBuilder {
 public:
  ImportBuilder(Profile& profile, std::string_view file_name, std::size_t memory_limit);

  void count_input(std::size_t bytes) { input_bytes_ += bytes; }
  // Counts memory that stays in use. Real files take a few times their size, so far more is
  // refused.
  void hold(std::size_t bytes);
  // Refuses a buffer of this size if it does not fit.
  void check_room_for(std::size_t bytes) const;
  // Valid UTF-8 of a bounded length.
  std::string text(std::string_view bytes);

  FrameId frame(Frame frame);
  FrameId label(std::string_view name) { return frame({.name = name, .kind = FrameKind::kLabel}); }
  StackId child(StackId parent, FrameId frame);
  // It is cut if there is a reason, or if it is empty or too deep.
  ImportedStack stack(std::span<const FrameId> leaf_first, std::string_view cut_reason = {});

  // Finds or adds it by name and unit. Those of the lowest rank come first in the profile.
  EventId event(const Event& event, int rank = 0);
  [[nodiscard]] Event* find_event(std::string_view name);
  ProcessId add_process(Process process);
  ThreadId thread(const Thread& thread);
  LabelsId labels(const Labels& labels);
  void add(const Sample& sample);
  void add(Span span);
  void lose(const std::string& cause, std::uint64_t samples);

  // Counts a record that can't be read. Each takes long, so a file that is all faults is refused.
  void count_fault();
  // Follows the file's name.
  void warn(std::string_view text);
  void note(const std::string& text);

  // `parts` are the times that were recorded. `has_date` says that they count from 1970.
  TimeRange finish(const Import& import, std::vector<TimeRange> parts, bool has_date);

  [[nodiscard]] Profile& profile() { return profile_; }
  [[nodiscard]] bool has_samples() const { return profile_.samples.size() > first_sample_; }
  RecordingInfo info;  // What the file says of its machine.

 private:
  struct RankedEvent {
    Event event;
    int rank = 0;
    std::uint64_t total = 0;
  };

  void add_events();

  Profile& profile_;
  std::string file_name_;
  std::size_t memory_limit_;
  std::size_t input_bytes_ = 0, held_ = 0, faults_ = 0;
  const std::size_t first_sample_, first_span_, first_stack_;
  std::vector<RankedEvent> events_;
  absl::flat_hash_map<std::pair<StackId, FrameId>, StackId> children_;
  absl::flat_hash_map<std::tuple<ProcessId, Pid, std::string>, ThreadId> threads_;
  absl::flat_hash_map<Labels, LabelsId> labels_;
};

}  // namespace jvmbpf
