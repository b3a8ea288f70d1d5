#include "userspace/record/pipeline/naming_stage.h"

#include <algorithm>

#include "base/clock.h"
#include "base/file.h"
#include "userspace/record/process/mapped_files.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxQueuedSites = std::size_t{4} << 20;  // About 100 MB.

std::size_t count_sites(const Batch& batch) {
  std::size_t sites = 0;
  for (const StagedSample& sample : batch.samples) sites += sample.sites.size();
  return sites;
}

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return name.find(word) != std::string_view::npos; });
}

}  // namespace

NamingStage::NamingStage(RecordingWriter writer, Nanos start, FrameTable& frames,
                         sampler_state& shared)
    : writer_(std::move(writer)),
      start_(start),
      frames_(frames),
      shared_(shared),
      namer_(frames),
      thread_([this] { run(); }) {}

NamingStage::~NamingStage() { join(); }

void NamingStage::join() {
  {
    const std::lock_guard lock{mutex_};
    closing_ = true;
  }
  work_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void NamingStage::submit(Batch batch) {
  {
    const std::lock_guard lock{mutex_};
    if (queued_sites_ > kMaxQueuedSites) {
      batch.lost["naming too slow"] += batch.samples.size();
      batch.samples = {};
    }
    queued_sites_ += count_sites(batch);
    queue_.push_back(std::move(batch));
  }
  work_.notify_one();
}

void NamingStage::run() {
  for (;;) {
    std::unique_lock lock{mutex_};
    work_.wait(lock, [&] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    Batch batch = std::move(queue_.front());
    queue_.pop_front();
    queued_sites_ -= count_sites(batch);
    lock.unlock();
    if (status_) write(batch);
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

void NamingStage::write(const StagedSample& sample) {
  const std::span<const FrameId> stack = namer_.name(sample);
  if (!sample.thread->id || (sample.on_idle_cpu && !is_interrupt_work(sample, stack))) return;
  writer_.add_sample({.event = sample.event,
                      .thread = *sample.thread->id,
                      .time = std::max<Nanos>(sample.time - start_, 0),
                      .weight = sample.weight,
                      .cpu = sample.cpu,
                      .state = sample.state,
                      .cut_reason = sample.cut_reason,
                      .frames = stack});
  ++samples_written_;
}

void NamingStage::write(Batch& batch) {
  for (auto& [slot, process, perf_map] : batch.processes) {
    slot->perf_map = std::move(perf_map);
    if (slot->id) {
      writer_.update_process(*slot->id, process);
    } else {
      slot->id = writer_.add_process(process);
    }
  }
  for (auto& [slot, tid, name] : batch.threads) {
    const Thread thread{slot->process->id.value_or(ProcessId{}), tid, std::move(name)};
    if (slot->id) {
      writer_.update_thread(*slot->id, thread);
    } else {
      slot->id = writer_.add_thread(thread);
    }
  }
  for (const auto& code : batch.kernel_code) {
    if (code.size != 0) namer_.kernel().add_code(code.start, code.size, code.name);
  }
  for (const StagedSample& sample : batch.samples) write(sample);
  for (const auto& code : batch.kernel_code) {
    if (code.size == 0) namer_.kernel().remove_code(code.start);
  }
  for (const auto& [name, process, time, value] : batch.readings) {
    writer_.add_gauge({name, process ? process->id : std::nullopt, time - start_, value});
  }
  for (auto& [span, process, thread] : batch.spans) {
    if (!process->id) continue;
    span.process = *process->id;
    span.thread = thread ? thread->id : std::nullopt;
    span.start -= start_;
    writer_.add_span(span);
  }
  for (const auto& [cause, count] : batch.lost) writer_.add_lost(cause, count);
  for (const std::string& note : batch.notes) writer_.add_note(note);
  for (const auto& file : batch.unused_files) namer_.forget(*file);
  if (batch.flush_at) {
    status_ = writer_.flush(*batch.flush_at - start_);
    namer_.keep_within_budget();
  }
}

Result<void> NamingStage::finish(Nanos end, std::uint64_t bpf_map_bytes) {
  join();
  TRY(status_);
  if (namer_.kernel().hidden()) {
    writer_.add_note("kernel frames have no names: set kernel.kptr_restrict to 0 or 1");
  }
  // getrusage's peak would count the program that ran before our exec.
  const auto status = read_file("/proc/self/status");
  const std::uint64_t peak_kb = status ? number_after(*status, "VmHWM:").value_or(0) : 0;
  writer_.set_cost({now(CLOCK_PROCESS_CPUTIME_ID), peak_kb * 1024, bpf_map_bytes});
  return writer_.finish(end - start_);
}

}  // namespace jvmbpf
