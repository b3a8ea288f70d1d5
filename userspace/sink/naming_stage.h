#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "bpf/sampler_abi.h"
#include "userspace/sink/recording_output.h"
#include "userspace/sink/site_namer.h"
#include "userspace/tracker/process_budgets.h"

namespace jvmbpf {

// The end of a chunk of the file.
struct ChunkEnd {
  Nanos time = 0;
  bool ends_file = false;           // For another to follow.
  std::uint64_t bpf_map_bytes = 0;  // With `ends_file`.
};

// The second thread: names what the reader left unnamed, and writes the recording. A slow debug
// file or disk holds up only this.
class NamingStage {
 public:
  // `shared` learns where idle CPUs halt.
  NamingStage(RecordingOutput output, FrameTable& frames, sampler_state& shared);
  ~NamingStage();

  // Never waits. If too much is waiting, the batch's samples are counted as lost.
  void submit(Batch batch, CodeChanges code, std::optional<ChunkEnd> end = {});
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] std::uint64_t samples_written() const { return samples_written_; }

  // Writes what is waiting and ends the recording.
  Result<void> finish(Nanos end, std::uint64_t bpf_map_bytes, bool is_whole_run);

 private:
  struct Work {
    Batch batch;
    CodeChanges code;
    std::optional<ChunkEnd> end;
  };

  void run();
  void join();
  void write(Batch& batch, const CodeChanges& changes);
  Result<void> end_chunk(const ChunkEnd& end);
  std::vector<FrameId> name_waker(StagedSample waker, const StagedSample& woken);
  void write(StagedSample& sample, Counts& lost);
  void close_file(std::uint64_t bpf_map_bytes);
  bool is_interrupt_work(const StagedSample& sample, std::span<const FrameId> stack);

  RecordingOutput output_;
  FrameTable& frames_;
  sampler_state& shared_;
  SiteNamer namer_;
  ProcessBudgets budgets_;
  std::uint64_t hangs_noted_ = 0;
  Result<void> status_;
  std::size_t idle_addresses_ = 0;

  std::mutex mutex_;  // Guards the next three.
  std::deque<Work> queue_;
  std::size_t queued_sites_ = 0;
  bool closing_ = false;
  std::condition_variable work_;
  std::atomic<bool> failed_ = false;
  std::atomic<std::uint64_t> samples_written_ = 0;
  std::thread thread_;
};

}  // namespace jvmbpf
