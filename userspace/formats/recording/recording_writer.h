#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/frame_table.h"
#include "base/result.h"
#include "userspace/profile/model.h"

namespace jvmbpf {

// As Waker.
struct NewWaker {
  WakerKind kind{};
  TimeRange time{};
  std::uint32_t share = 1;
  std::optional<ThreadId> thread{};
  std::vector<FrameId> frames{};
};

struct NewSample {
  EventId event{};
  ThreadId thread{};
  Nanos time = 0;  // Since the recording's start. An interval's own start, which can be negative.
  std::uint64_t weight = 0;
  std::uint16_t cpu = 0;
  ThreadState state = ThreadState::kRunning;
  std::string_view cut_reason{};      // Empty for a complete stack.
  std::span<const FrameId> frames{};  // Leaf first.
  Nanos duration = 0;                 // These are as in Sample.
  bool is_spread = false;
  std::span<const NewWaker> wakers{};
  const Labels* labels = nullptr;
  Nanos seen_after = 0;
};

// Encodes a recording, a piece at a time. For one thread.
class RecordingWriter {
 public:
  // Takes the file's next bytes: the header, then one whole chunk per call.
  using Output = std::function<Result<void>(std::string_view)>;

  // Writes the header. `frames` holds the samples' frames, and outlives the writer.
  static Result<RecordingWriter> create(const RecordingInfo& info, const FrameTable& frames,
                                        Output output);
  RecordingWriter(RecordingWriter&&) noexcept;
  RecordingWriter& operator=(RecordingWriter&&) noexcept;
  ~RecordingWriter();

  EventId add_event(const Event& event);
  ProcessId add_process(const Process& process);
  void update_process(ProcessId id, const Process& process);  // The last version counts.
  ThreadId add_thread(const Thread& thread);
  void update_thread(ThreadId id, const Thread& thread);
  void add_sample(const NewSample& sample);
  void add_gauge(const Gauge& gauge);
  void add_span(const Span& span);
  void add_lost(std::string_view cause, std::uint64_t count);  // Counts add up; 0 lists the cause.
  void add_note(std::string_view note);
  // For a recording with gaps: each part that has none, in order and not touching.
  void add_part(Nanos from, Nanos to);
  void set_cost(const Cost& cost);
  void set_whole_run();  // Just before finish(): it holds all of a command that exited by itself.

  // Writes what was added as one chunk. `elapsed` is the recording's duration so far.
  Result<void> flush(Nanos elapsed);
  // As flush(), and marks the recording as ended on purpose.
  Result<void> finish(Nanos elapsed);

 private:
  struct State;
  explicit RecordingWriter(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace jvmbpf
