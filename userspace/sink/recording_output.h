#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "userspace/batch/batch.h"
#include "userspace/formats/recording/recording_writer.h"
#include "userspace/sink/rotation.h"

namespace jvmbpf {

// What each file of a recording begins with.
struct RecordingHeader {
  RecordingInfo info;
  std::vector<Event> events;
  std::vector<std::string> notes;
};

// Writes named samples into one file, or with a Rotation into a series. A file gets a process or a
// thread when it first mentions it. Times are on CLOCK_MONOTONIC.
class RecordingOutput {
 public:
  // `rotation` may be null.
  static Result<RecordingOutput> create(RecordingHeader header, FrameTable& frames,
                                        RecordingWriter::Output output, Rotation* rotation,
                                        Nanos start);

  void update(ProcessSlot& slot, Process process);
  void note_end(ProcessSlot& slot) const { slot.ended_in_file = file_; }
  void update(Batch::ThreadUpdate thread);
  // False if its thread was never announced.
  bool add(const StagedSample& sample, std::span<const FrameId> stack,
           std::vector<std::vector<FrameId>> waker_stacks);
  void add(const Batch::Reading& reading);
  void add(Batch::StagedSpan& span);
  void add_lost(const Counts& lost);
  void add_note(const std::string& note);
  void add_lasting_note(const std::string& note);
  void set_map_bytes(std::uint64_t bytes) { map_bytes_ = bytes; }
  void set_whole_run() { is_whole_run_ = true; }

  Result<void> end_chunk(Nanos time);
  Result<void> next_file(Nanos time);
  Result<void> finish(Nanos time);

 private:
  RecordingOutput(RecordingHeader header, FrameTable& frames, RecordingWriter::Output output,
                  Rotation* rotation);
  Result<void> begin_file(Nanos time);
  Result<void> write_chunk(Nanos time, bool is_last);
  std::optional<ProcessId> id_of(ProcessSlot& slot);
  std::optional<ThreadId> id_of(ThreadSlot& slot);

  RecordingHeader header_;
  FrameTable& frames_;
  RecordingWriter::Output output_;
  Rotation* rotation_;
  std::optional<RecordingWriter> writer_;
  std::uint64_t file_ = 0;  // Counts from 1.
  Nanos start_ = 0;
  std::uint64_t next_key_;
  Nanos earlier_cpu_time_ = 0;  // That earlier files account for.
  std::uint64_t map_bytes_ = 0;
  std::size_t frames_kept_ = 0;
  bool is_whole_run_ = false;

  ChunkTally chunk_;
  // They wait here until a chunk is written, so that a failed write doesn't hide them.
  Counts unwritten_lost_;
  std::vector<std::string> unwritten_notes_;
};

}  // namespace jvmbpf
