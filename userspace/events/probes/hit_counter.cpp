#include "userspace/events/probes/hit_counter.h"

#include <bpf/bpf.h>

#include <atomic>

#include "base/usage_error.h"

namespace jvmbpf {
namespace {

// On each CPU. At 10 to 20 µs a walk, the rate costs 1 to 2% and the burst under half a second.
constexpr std::uint32_t kGuardedRate = 1000;
constexpr std::uint64_t kUnthinnedBurst = 20'000;

std::uint64_t load_shared(__u64& value) { return std::atomic_ref{value}.load(); }

}  // namespace

Result<void> refuse_min(const EventRequest& request) {
  if (!request.min) return {};
  return usage_error("-e " + request.name + " has no duration, so it takes no min=")
      .with_hint("every=N takes one sample for each N");
}

Result<HitCounter::Loaded> HitCounter::load(Session& session, EventId id, ProbeProgram program,
                                            std::uint64_t every,
                                            std::optional<std::uint32_t> rate) {
  const probe_config rates{.every = every,
                           .interval = static_cast<__u64>(kSecond / rate.value_or(kGuardedRate)),
                           .burst = rate ? 0 : kUnthinnedBurst};
  TRY_VALUE(programs, load_probe_programs(session, id, rates, {program}));
  TRY_VALUE(slots, programs.mapped<hit_slot>(programs->maps.hit_slots));
  const bpf_program* loaded = programs->progs.*program;
  return Loaded{std::move(programs), loaded, slots};
}

HitCounter::HitCounter(Event event, Loaded loaded, bool was_asked_to_thin)
    : event_(std::move(event)),
      programs_(std::move(loaded.programs)),
      program_(loaded.program),
      slots_(loaded.slots),
      accounts_(slots_.size()),
      has_told_of_thinning_(was_asked_to_thin) {}

// Gives the held sample the hits up to `total`.
void HitCounter::release(Account& account, std::uint64_t total, Batch& batch) {
  if (!account.held) return;
  account.held->weight = total - std::exchange(account.weighed, total);
  batch.samples.push_back(std::move(*account.held));
  account.held.reset();
}

void HitCounter::take(ProcessImage& /*image*/, const RawSample& input, StagedSample sample,
                      Batch& batch) {
  const sample_record& record = *input.header;
  Account& account = accounts_.at(record.detail[1]);
  release(account, record.detail[0] - record.weight, batch);
  account.held = std::move(sample);
  account.held_total = record.detail[0];
}

void HitCounter::each_chunk(Nanos /*time*/, Batch& batch) {
  bool was_thinned = false;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    hit_slot& slot = slots_[i];
    Account& account = accounts_[i];
    was_thinned |= load_shared(slot.thinned) != 0;
    if (!account.held) continue;
    // No sample outlasts its chunk, so the next hit must bring another.
    std::atomic_ref{slot.to_skip}.store(0);
    std::atomic_ref{slot.to_thin}.store(0);
    const std::uint64_t total = load_shared(slot.total);
    const bool is_latest = load_shared(slot.sampled_total) == account.held_total;
    release(account, is_latest ? total : account.held_total, batch);
  }
  if (was_thinned && !std::exchange(has_told_of_thinning_, true)) {
    batch.notes.push_back(event_.name +
                          " came too fast to take each stack, so it was thinned and the samples "
                          "weighted: the total is exact, and the shares are estimates");
  }
}

void HitCounter::finish(Nanos end, Batch& batch) {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    Account& account = accounts_[i];
    const std::uint64_t total = load_shared(slots_[i].total);
    release(account, total, batch);
    if (total > account.weighed && event_.unit == "count") {
      batch.lost["no stack taken"] += total - account.weighed;
    }
  }
  HitCounter::each_chunk(end, batch);
}

void HitCounter::set_paused(bool paused) {
  const __u32 key = 0, value = paused ? 1 : 0;
  bpf_map_update_elem(bpf_map__fd(programs_->maps.is_paused), &key, &value, BPF_ANY);
}

bool HitCounter::has_spent(HitAllowance& allowance) {
  std::uint64_t hits = 0;
  std::size_t busy_cpus = 0;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const std::uint64_t seen = load_shared(slots_[i].hits);
    const bool is_busy = std::exchange(accounts_[i].hits_seen, seen) != seen;
    if (is_busy && i < slots_.size() - SPARE_SLOTS) ++busy_cpus;
    hits += seen;
  }
  return allowance.is_spent(hits, busy_cpus);
}

}  // namespace jvmbpf
