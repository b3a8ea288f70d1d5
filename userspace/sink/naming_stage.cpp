#include "userspace/sink/naming_stage.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "base/stand_in.h"
#include "userspace/query/frame_name.h"
#include "userspace/system/short_turns.h"
#include "userspace/tracker/mapped_files.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxQueuedSites = std::size_t{4} << 20;  // About 100 MB.
// So that our two threads together take little more of a crowded CPU than any one other.
constexpr int kNamingNiceness = 5;

std::size_t count_sites(const Batch& batch) {
  std::size_t sites = 16 * batch.spans.size();  // A span is about that large.
  for (const StagedSample& sample : batch.samples) sites += sample.sites.size();
  return sites;
}

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return name.find(word) != std::string_view::npos; });
}

}  // namespace

NamingStage::NamingStage(RecordingOutput output, FrameTable& frames, sampler_state& shared)
    : output_(std::move(output)), frames_(frames), shared_(shared), namer_(frames), thread_([this] {
        run();
      }) {}

NamingStage::~NamingStage() { join(); }

void NamingStage::join() {
  {
    const std::lock_guard lock{mutex_};
    closing_ = true;
  }
  work_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void NamingStage::submit(Batch batch, CodeChanges code, std::optional<ChunkEnd> end) {
  {
    const std::lock_guard lock{mutex_};
    // Held samples must be written in each file, or their frames would be collected.
    if (queued_sites_ > kMaxQueuedSites * (end && end->ends_file ? 2 : 1)) {
      batch.lost["naming too slow"] += batch.samples.size() + batch.spans.size();
      batch.samples = {};
      batch.spans = {};
    }
    queued_sites_ += count_sites(batch);
    queue_.push_back({std::move(batch), std::move(code), end});
  }
  work_.notify_one();
}

void NamingStage::run() {
  ShortTurns turns{kNamingNiceness};
  for (;;) {
    std::unique_lock lock{mutex_};
    work_.wait(lock, [&] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    Work work = std::move(queue_.front());
    queue_.pop_front();
    queued_sites_ -= count_sites(work.batch);
    const bool is_urgent = closing_ || queued_sites_ > kMaxQueuedSites / 8;
    lock.unlock();
    turns.set_urgent(is_urgent);
    if (status_) write(work.batch, work.code);
    if (status_ && work.end) status_ = end_chunk(*work.end);
    failed_ = !status_;
  }
}

bool NamingStage::is_interrupt_work(const StagedSample& sample, std::span<const FrameId> stack) {
  const auto is_interrupt = [&](FrameId frame) {
    return mentions(frames_[frame].name, {"softirq", "sysvec_", "_interrupt", "irq_exit"});
  };
  if (std::ranges::any_of(stack, is_interrupt)) return true;
  // The kernel side can drop the ticks of a halted CPU by itself, once it knows the address.
  if (!stack.empty() && mentions(frames_[stack.front()].name, {"halt", "idle"})) {
    const std::uint64_t address = sample.sites.front().value;
    if (std::ranges::find(shared_.idle_ip, address) == std::end(shared_.idle_ip)) {
      shared_.idle_ip[idle_addresses_++ % IDLE_ADDRESSES] = address;
    }
  }
  return false;
}

std::vector<FrameId> NamingStage::name_waker(StagedSample waker, const StagedSample& woken) {
  if (!waker.thread) waker.thread = woken.thread;  // It has only a label.
  const std::span<const FrameId> named = namer_.name(waker);
  std::vector<FrameId> stack{named.begin(), named.end()};
  if (!waker.cut_reason.empty()) {
    stack.push_back(
        frames_.intern({.name = cut_label(waker.cut_reason), .kind = FrameKind::kLabel}));
  }
  return stack;
}

void NamingStage::write(StagedSample& sample, Counts& lost) {
  const std::optional<Process>& process = sample.thread->process->description;
  const ProcessBudgets::Meter meter{budgets_, process ? process->pid : Pid{}};
  if (!meter.admits_sample(lost)) return;
  std::vector<std::vector<FrameId>> waker_stacks;
  for (const StagedWaker& waker : sample.wakers) {
    waker_stacks.push_back(waker.stack ? name_waker(*waker.stack, sample) : std::vector<FrameId>{});
  }
  const std::span<const FrameId> stack = namer_.name(sample);
  if (sample.on_idle_cpu && !is_interrupt_work(sample, stack)) return;
  if (output_.add(sample, stack, std::move(waker_stacks))) ++samples_written_;
}

void NamingStage::write(Batch& batch, const CodeChanges& changes) {
  for (auto& [slot, process, jit_names] : batch.processes) {
    slot->jit_names = std::move(jit_names);
    output_.update(*slot, std::move(process));
  }
  for (const auto& slot : batch.ended) output_.note_end(*slot);
  for (Batch::ThreadUpdate& thread : batch.threads) output_.update(std::move(thread));
  for (const auto& code : changes.kernel_code) {
    if (code.size != 0) namer_.kernel().add_code(code.start, code.size, code.name);
  }
  for (StagedSample& sample : batch.samples) write(sample, batch.lost);
  absl::flat_hash_set<VirtAddr> settled;  // The last event for an address decides.
  for (auto code = changes.kernel_code.rbegin(); code != changes.kernel_code.rend(); ++code) {
    if (settled.insert(code->start).second && code->size == 0)
      namer_.kernel().remove_code(code->start);
  }
  for (const Batch::Reading& reading : batch.readings) output_.add(reading);
  for (Batch::StagedSpan& span : batch.spans) output_.add(span);
  output_.add_lost(batch.lost);
  for (const std::string& note : batch.notes) output_.add_note(note);
  for (const std::string& note : batch.lasting_notes) output_.add_lasting_note(note);
  for (const auto& file : changes.unused_files) namer_.forget(*file);
  if (const std::uint64_t hangs = hung_errands(); std::exchange(hangs_noted_, hangs) != hangs) {
    output_.add_note(
        "a FUSE or network file system did not answer, so processes that use it lack frames or "
        "names");
  }
}

Result<void> NamingStage::end_chunk(const ChunkEnd& end) {
  namer_.keep_within_budget();
  if (!end.ends_file) return output_.end_chunk(end.time);
  close_file(end.bpf_map_bytes);
  namer_.forget_frames();
  return output_.next_file(end.time);
}

void NamingStage::close_file(std::uint64_t bpf_map_bytes) {
  if (namer_.kernel().hidden()) {
    output_.add_note(
        "kernel frames have no names, and interrupt work on idle CPUs is left out: set "
        "kernel.kptr_restrict to 0 or 1");
  }
  output_.set_map_bytes(bpf_map_bytes);
}

Result<void> NamingStage::finish(Nanos end, std::uint64_t bpf_map_bytes, bool is_whole_run) {
  join();
  TRY(status_);
  close_file(bpf_map_bytes);
  if (is_whole_run) output_.set_whole_run();
  return output_.finish(end);
}

}  // namespace jvmbpf
