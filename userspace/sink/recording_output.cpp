#include "userspace/sink/recording_output.h"

#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <random>

#include "base/clock.h"
#include "base/own_cost.h"

namespace jvmbpf {
namespace {

// Longer than any sample is on its way from the reader, other than those that each file repeats.
constexpr Nanos kKeepUnusedFrames = 60 * kSecond;
constexpr std::size_t kMaxUnwrittenNotes = 1000;

const char* cause_of_failed_write(const Error& error) {
  return error.is_disk_full() ? "disk full" : "write failed";
}

}  // namespace

RecordingOutput::RecordingOutput(RecordingHeader header, FrameTable& frames,
                                 RecordingWriter::Output output, Rotation* rotation)
    : header_(std::move(header)),
      frames_(frames),
      output_(std::move(output)),
      rotation_(rotation),
      next_key_(std::uint64_t{std::random_device{}()} << 32 | 1) {}

Result<RecordingOutput> RecordingOutput::create(RecordingHeader header, FrameTable& frames,
                                                RecordingWriter::Output output, Rotation* rotation,
                                                Nanos start) {
  RecordingOutput created{std::move(header), frames, std::move(output), rotation};
  TRY(created.begin_file(start));
  return created;
}

Result<void> RecordingOutput::begin_file(Nanos time) {
  start_ = time;
  ++file_;
  header_.info.start_unix_time = now(CLOCK_REALTIME) - (now() - time);
  if (rotation_ != nullptr) rotation_->begin_file(header_.info.start_unix_time);
  writer_.reset();
  TRY_VALUE(writer, RecordingWriter::create(header_.info, frames_, output_));
  for (const Event& event : header_.events) writer.add_event(event);
  for (const std::string& note : header_.notes) writer.add_note(note);
  writer_.emplace(std::move(writer));
  return {};
}

std::optional<ProcessId> RecordingOutput::id_of(ProcessSlot& slot) {
  if (!slot.description) return std::nullopt;
  if (std::exchange(slot.file, file_) != file_) {
    slot.description->ended_earlier = slot.ended_in_file && *slot.ended_in_file < file_;
    slot.id = writer_->add_process(*slot.description);
  }
  return slot.id;
}

std::optional<ThreadId> RecordingOutput::id_of(ThreadSlot& slot) {
  if (!slot.description) return std::nullopt;
  if (std::exchange(slot.file, file_) != file_) {
    slot.description->process = id_of(*slot.process).value_or(ProcessId{});
    slot.id = writer_->add_thread(*slot.description);
  }
  return slot.id;
}

void RecordingOutput::update(ProcessSlot& slot, Process process) {
  if (rotation_ != nullptr) process.key = slot.description ? slot.description->key : next_key_++;
  slot.description = std::move(process);
  if (slot.file == file_) writer_->update_process(slot.id, *slot.description);
  id_of(slot);
}

void RecordingOutput::update(Batch::ThreadUpdate thread) {
  ThreadSlot& slot = *thread.slot;
  slot.description = {id_of(*slot.process).value_or(ProcessId{}), thread.tid,
                      std::move(thread.name), thread.virtual_id};
  if (slot.file == file_) writer_->update_thread(slot.id, *slot.description);
  id_of(slot);
}

bool RecordingOutput::add(const StagedSample& sample, std::span<const FrameId> stack,
                          std::vector<std::vector<FrameId>> waker_stacks) {
  const auto thread = id_of(*sample.thread);
  if (!thread) return false;
  std::vector<NewWaker> wakers;
  for (const StagedWaker& waker : sample.wakers) {
    wakers.push_back({waker.kind,
                      {waker.time.from - start_, waker.time.to - start_},
                      waker.share,
                      waker.thread ? id_of(*waker.thread) : std::nullopt,
                      std::move(waker_stacks[wakers.size()])});
  }
  // Only an interval may begin before its file does.
  const Nanos time = sample.time - start_;
  writer_->add_sample({.event = sample.event,
                       .thread = *thread,
                       .time = std::max(time, -sample.duration),
                       .weight = sample.weight,
                       .cpu = sample.cpu,
                       .state = sample.state,
                       .cut_reason = sample.cut_reason,
                       .frames = stack,
                       .duration = sample.duration,
                       .is_spread = sample.is_spread,
                       .wakers = wakers,
                       .labels = sample.labels.get(),
                       .seen_after = sample.seen_after});
  ++chunk_.samples;
  if (!sample.cut_reason.empty()) ++chunk_.cut_stacks;
  return true;
}

void RecordingOutput::add(const Batch::Reading& reading) {
  const auto process = reading.process ? id_of(*reading.process) : std::nullopt;
  writer_->add_gauge({reading.name, process, reading.time - start_, reading.value});
}

void RecordingOutput::add(Batch::StagedSpan& span) {
  const auto process = id_of(*span.process);
  if (!process) return;
  span.span.process = *process;
  span.span.thread = span.thread ? id_of(*span.thread) : std::nullopt;
  span.span.start -= start_;
  writer_->add_span(span.span);
}

void RecordingOutput::add_lost(const Counts& lost) {
  for (const auto& [cause, count] : lost) {
    chunk_.lost[cause] += count;
    unwritten_lost_[cause] += count;
  }
}

void RecordingOutput::add_note(const std::string& note) {
  if (rotation_ == nullptr) {
    writer_->add_note(note);
  } else if (unwritten_notes_.size() < kMaxUnwrittenNotes) {
    unwritten_notes_.push_back(note);
  }
}

void RecordingOutput::add_lasting_note(const std::string& note) {
  add_note(note);
  header_.notes.push_back(note);
}

Result<void> RecordingOutput::write_chunk(Nanos time, bool is_last) {
  for (const auto& [cause, count] : unwritten_lost_) writer_->add_lost(cause, count);
  for (const std::string& note : unwritten_notes_) writer_->add_note(note);
  if (is_last) {
    if (is_whole_run_ && file_ == 1) writer_->set_whole_run();
    const Nanos cpu_time = own_cpu_time();
    const Nanos earlier = std::exchange(earlier_cpu_time_, cpu_time);
    writer_->set_cost({cpu_time - earlier, own_peak_resident_bytes(), map_bytes_});
  }
  auto written = is_last ? writer_->finish(time - start_) : writer_->flush(time - start_);
  if (written) {
    unwritten_lost_.clear();
    unwritten_notes_.clear();
  } else {
    add_lost({{cause_of_failed_write(written.error()), std::exchange(chunk_.samples, 0)}});
    chunk_.cut_stacks = 0;
  }
  ChunkTally tally = std::exchange(chunk_, {});
  if (rotation_ == nullptr) return written;
  tally.elapsed = time - start_;
  tally.bpf_map_bytes = map_bytes_;
  tally.frames = frames_kept_;
  rotation_->end_chunk(tally, written);
  if (is_last || !written) rotation_->end_file();
  return written;
}

Result<void> RecordingOutput::end_chunk(Nanos time) {
  auto written = write_chunk(time, false);
  return written || rotation_ == nullptr ? written : begin_file(time);
}

Result<void> RecordingOutput::next_file(Nanos time) {
  static_cast<void>(write_chunk(time, true));  // The Rotation has been told of a failure.
  // Only here, since a writer knows frames by their ids, and held samples have just been written.
  frames_kept_ = frames_.collect(time - kKeepUnusedFrames);
  TRY(begin_file(time));
  ::malloc_trim(0);
  return {};
}

Result<void> RecordingOutput::finish(Nanos time) { return write_chunk(time, true); }

}  // namespace jvmbpf
