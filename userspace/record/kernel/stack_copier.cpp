#include "userspace/record/kernel/stack_copier.h"

#include <bpf/bpf.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <optional>
#include <string>

#include "bpf/copy_filter_abi.h"
#include "userspace/record/kernel/perf_sample.h"
#include "userspace/record/process/procfs.h"

namespace jvmbpf {
namespace {

// A second of samples, as far as the machine's total allows. Each takes the room of a full copy.
std::size_t copy_ring_bytes(Nanos period, std::size_t cpus) {
  constexpr std::size_t kLeast = 1 << 20;
  constexpr std::size_t kMost = 32 << 20;
  constexpr std::size_t kTotal = 256 << 20;
  const std::size_t wanted =
      std::bit_ceil(kPerfCopyBytes * static_cast<std::size_t>(kSecond / period));
  return std::clamp(std::min(wanted, std::bit_floor(kTotal / cpus)), kLeast, kMost);
}

// Passes over perf's notices of lost records, since the filter counts those.
std::optional<PerfSample> oldest_sample(PerfRing& ring) {
  for (; const auto record = ring.front(); ring.pop()) {
    if (record->header.type != PERF_RECORD_SAMPLE) continue;
    if (auto sample = PerfSample::parse(record->body)) return sample;
  }
  return std::nullopt;
}

}  // namespace

Result<void> StackCopier::follow_online_cpus() {
  TRY_VALUE(cpus, cpu_lifetimes());
  for (auto entry = rings_.begin(); entry != rings_.end();) {
    const bool is_done = !std::ranges::binary_search(cpus, entry->first) && !entry->second.front();
    entry = is_done ? rings_.erase(entry) : std::next(entry);
  }
  for (const CpuLifetime& lifetime : cpus) {
    if (rings_.contains(lifetime)) continue;
    auto ring = PerfRing::open(PerfSample::attributes(), lifetime.cpu,
                               copy_ring_bytes(period_, cpus.size()), wake_);
    if (!ring && ring.error().code() == ENODEV) continue;  // It has just gone offline.
    if (!ring) return ring.error();
    const int event = ring->fd();
    if (bpf_map_update_elem(filter_.map_fd("copies"), &lifetime.cpu, &event, BPF_ANY) != 0) {
      return Error::from_errno("cannot give BPF the buffer of CPU", std::to_string(lifetime.cpu));
    }
    rings_.emplace(lifetime, std::move(*ring));
  }
  return {};
}

Result<void> StackCopier::add_target_process(Pid pid) {
  TRY(open_pidfd(pid));  // So the pid is within the kernel's limit, too.
  std::atomic_ref{target_pids_[raw(pid) / 64]}.fetch_or(__u64{1} << raw(pid) % 64);
  return {};
}

bool StackCopier::is_target_process(Pid pid) const {
  return raw(pid) / 64 < target_pids_.size() &&
         (std::atomic_ref{target_pids_[raw(pid) / 64]}.load() >> raw(pid) % 64 & 1) != 0;
}

Result<void> StackCopier::publish(Pid pid, const process_entry& entry) {
  const int map = filter_.map_fd("signalled_jvms");
  const __u32 key = raw(pid);
  if (entry.signal_mode == SIGNAL_NEVER) {
    bpf_map_delete_elem(map, &key);
    return {};
  }
  const signalled_jvm jvm{.image = entry.image,
                          .audit_interval = entry.audit_interval,
                          .code_cache = entry.jvm.code_cache,
                          .signal_mode = entry.signal_mode};
  if (bpf_map_update_elem(map, &key, &jvm, BPF_ANY) == 0) return {};
  return Error::from_errno("cannot tell BPF about process", std::to_string(key));
}

// In the order of time, as from one ring: a thread moves between CPUs.
bool StackCopier::consume(std::size_t byte_limit, const Sampler::RecordHandler& handle) {
  std::multimap<__u64, std::pair<PerfRing*, PerfSample>> oldest;
  const auto look_at = [&](PerfRing& ring) {
    if (const auto sample = oldest_sample(ring)) {
      oldest.emplace(sample->header.time, std::pair{&ring, *sample});
    }
  };
  for (auto& [lifetime, ring] : rings_) look_at(ring);
  for (std::size_t handed = 0; !oldest.empty() && handed < byte_limit; handed += record_.size()) {
    auto [ring, sample] = oldest.extract(oldest.begin()).mapped();
    sample.header.event = static_cast<__u8>(raw(event_));
    sample.write_record(record_);
    ring->pop();
    handle(record_);
    look_at(*ring);
  }
  return !oldest.empty();
}

std::uint64_t StackCopier::ring_bytes() const {
  std::uint64_t total = 0;
  for (const auto& [lifetime, ring] : rings_) total += ring.memory_bytes();
  return total;
}

}  // namespace jvmbpf
