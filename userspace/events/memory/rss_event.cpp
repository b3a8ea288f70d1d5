// `rss`: what is resident at the end and was not at the start, under the stacks that touched it.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <bit>

#include "base/careful_io.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/usage_error.h"
#include "bpf/rss_abi.h"
#include "skeletons/rss_bpf.h"
#include "userspace/batch/held_files.h"
#include "userspace/events/event_source.h"
#include "userspace/events/jvms.h"
#include "userspace/events/memory/first_touches.h"
#include "userspace/ledger/ledger_keeper.h"
#include "userspace/system/cpu_events.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMostTouches = 60'000;

perf_event_attr each_page_fault() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
  attributes.sample_period = 1;
  attributes.sample_type = PERF_SAMPLE_ADDR;
  return attributes;
}

class RssEvent final : public EventSource {
 public:
  RssEvent(Session& session, BpfPrograms<rss_bpf> programs, const __u64& lost_calls)
      : session_(session),
        keeper_(session.shared_or_new<LedgerKeeper>()),
        programs_(std::move(programs)),
        lost_calls_(lost_calls) {}

  [[nodiscard]] Event describe() const override {
    return {"rss", "bytes", 0, Quantity::kResidentMemory, Timing::kSnapshot, LeafKind::kOwner};
  }

  Result<void> start(Batch& batch) override {
    TRY(faults_.open());
    TRY_VALUE(link, attach_program(programs_->progs.on_memory_call));
    calls_ = std::move(link);
    for (const Pid pid : session_.target.current_processes()) {
      const auto pagemap = open_carefully(AT_FDCWD, proc_path(pid, "pagemap"), O_RDONLY);
      if (!pagemap) continue;
      auto pages = ResidentPages::read(pid, *pagemap, now() + 10 * kSecond);
      if (pages && pages->is_partial)
        batch.notes.push_back(fmt::format(
            "rss may count old memory of process {} as new: its page tables are too large to read",
            raw(pid)));
      if (pages) at_start_[pid] = std::move(pages->runs);
    }
    return {};
  }

  void take(ProcessImage& image, const RawSample& input, StagedSample sample,
            Batch& batch) override {
    const sample_record& record = *input.header;
    auto [entry, is_new] = touched_.try_emplace(image.sampled->key);
    Touched& process = entry->second;
    if (is_new) {
      // What it had before an exec is gone.
      for (auto& [key, earlier] : touched_) earlier.counts_when_ended &= earlier.pid != image.pid;
      process = {image.pid, image.sampled, sample};
      process.any.sites.clear();
      process.any.cut_reason = {};
      if (image.started == 0)
        process.touches = FirstTouches{std::exchange(at_start_[image.pid], {})};
      process.counts_when_ended = session_.target.kind() == TARGET_PROCESSES;
    }
    process.counts_when_ended |= jvm_of(image) != nullptr;
    const auto kind = static_cast<rss_kind>(record.detail[1] & RSS_KIND_MASK);
    const AddressRange range{record.detail[0], record.detail[0] + record.weight};
    const std::uint64_t from = record.detail[1] - kind;
    if (kind == RSS_MOVED) return process.touches.move({from, from + range.size()}, range.begin);
    if (kind == RSS_FREED) return process.touches.free(range);
    // The others still stand for all of it.
    if (kind == RSS_PICKED_PAGE && held_ > kMostTouches / 2) return;
    if (held_ > kMostTouches) {
      ++batch.lost["too many pages for rss"];
      return;
    }
    ++held_;
    process.touches.add(kind, range, hold_with_files(std::move(sample)));
  }

  void each_round(Batch& /*batch*/) override {
    if (now() < next_refresh_) return;
    next_refresh_ = now() + 200 * kMillisecond;
    refresh_running();
  }

  void each_chunk(Nanos /*time*/, Batch& batch) override {
    if (const std::uint64_t lost = lost_calls_; lost != lost_told_)
      batch.lost["too many calls for rss"] += lost - std::exchange(lost_told_, lost);
    if (calls_) static_cast<void>(faults_.open());  // On CPUs that have come online.
    forget_ended(false);
    held_ = 0;
    for (auto& [key, process] : touched_) {
      const auto ledger = keeper_->latest(key);
      if (ledger && !ledger->ranges.empty() &&
          std::exchange(process.tidied_at, ledger->time) != ledger->time)
        process.touches.forget_freed(*ledger);
      held_ += process.touches.size();
    }
  }

  void end_file(Batch& batch) override {
    write_growth(false, batch);
    forget_ended(true);
    // Their frames must stay for a later file.
    for (const auto& entry : touched_) {
      entry.second.touches.for_each_stack([&](const StagedSample& stack) {
        for (const Site& site : stack.sites) {
          if (site.kind == Site::Kind::kNamed)
            static_cast<void>(session_.frames[static_cast<FrameId>(site.value)]);
        }
      });
    }
  }

  void stop() override {
    faults_.close();
    calls_ = {};
  }

  void finish(Nanos /*end*/, Batch& batch) override {
    keeper_->finish(refresh_running(), 30 * kSecond);
    write_growth(true, batch);
  }

  [[nodiscard]] std::uint64_t map_bytes() const override { return programs_.map_bytes(); }

 private:
  struct Touched {
    Pid pid{};
    std::weak_ptr<SampledProcess> sampled;
    StagedSample any;  // With no stack.
    FirstTouches touches = FirstTouches();
    Nanos tidied_at = 0;
    bool is_running = true;
    bool counts_when_ended = false;  // As of its last ledger.
  };

  // Gives the keys of all programs that still run. Another may have the pid of one that doesn't.
  std::vector<std::uint64_t> refresh_running() {
    std::vector<std::uint64_t> keys;
    for (auto& entry : touched_) entry.second.is_running = false;
    session_.processes.for_each([&](ProcessImage& image) {
      const auto process = touched_.find(keys.emplace_back(image.sampled->key));
      if (process == touched_.end()) return;
      process->second.is_running = true;
      keeper_->refresh(process->first, image.pid, true);
    });
    return keys;
  }

  void forget_ended(bool are_written) {
    std::erase_if(touched_, [&](const auto& entry) {
      const bool is_done =
          entry.second.sampled.expired() && (are_written || !entry.second.counts_when_ended);
      if (is_done) keeper_->forget(entry.first);
      return is_done;
    });
  }

  [[nodiscard]] Site label(std::string_view name) const {
    return Site::named(
        session_.frames.intern({.name = "[" + std::string{name} + "]", .kind = FrameKind::kLabel}));
  }

  void write_growth(bool is_last, Batch& batch) const {
    for (const auto& [key, process] : touched_) {
      const auto ledger = keeper_->latest(key);
      const bool has_ended = !process.is_running || is_ending(process.pid);
      if (has_ended && !process.counts_when_ended) continue;
      if (has_ended)
        batch.notes.emplace_back(
            "rss has a process that has ended as it was when last read, which may be seconds "
            "earlier, or never");
      if (!has_ended && (!ledger || (is_last && !keeper_->is_current(key))))
        batch.notes.push_back(
            fmt::format("rss lacks some or all of process {}, whose memory could not be read",
                        raw(process.pid)));
      if (!ledger) continue;
      for (const auto& [place, bytes] : process.touches.share_out(*ledger)) {
        const auto [stack, name] = place;
        StagedSample& sample = batch.samples.emplace_back(stack != nullptr ? *stack : process.any);
        if (stack == nullptr) sample.sites = {label("no stack taken")};
        sample.sites.insert(sample.sites.begin(), label(name));
        sample.weight = bytes;
      }
    }
    std::ranges::stable_sort(batch.samples, {}, &StagedSample::time);
  }

  Session& session_;
  std::shared_ptr<LedgerKeeper> keeper_;
  BpfPrograms<rss_bpf> programs_;
  const volatile __u64& lost_calls_;
  std::uint64_t lost_told_ = 0;
  CpuEvents faults_{programs_->progs.on_page_fault, each_page_fault()};
  BpfLink calls_;
  std::map<Pid, std::vector<AddressRange>> at_start_;
  std::map<std::uint64_t, Touched> touched_;  // By SampledProcess::key.
  std::size_t held_ = 0;
  Nanos next_refresh_ = 0;
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_rss_event(const EventRequest& request, EventId id,
                                                    Session& session) {
  if (request.min)
    return usage_error("-e rss takes no min=")
        .with_hint("every=SIZE sets how many bytes a sample stands for");
  TRY_VALUE(programs, open_programs<rss_bpf>(session.source));
  const std::uint64_t pages_a_pick =
      std::max<std::uint64_t>(request.every.value_or(512 << 10) / page_size(), 1);
  programs->rodata_rss->rss = {.event = raw(id),
                               .own_pid = static_cast<__u32>(::getpid()),
                               .page_shift = static_cast<__u32>(std::countr_zero(page_size())),
                               .highest_pick = static_cast<__u32>(UINT32_MAX / pages_a_pick)};
  TRY(programs.load());
  TRY_VALUE(lost, programs.mapped<__u64>(programs->maps.lost_calls));
  return {std::make_unique<RssEvent>(session, std::move(programs), lost.front())};
}

}  // namespace jvmbpf
