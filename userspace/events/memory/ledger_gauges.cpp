// Each JVM's ledger, as gauges.

#include <fmt/core.h>

#include <set>

#include "base/clock.h"
#include "userspace/events/event_source.h"
#include "userspace/events/jvms.h"
#include "userspace/ledger/ledger_keeper.h"
#include "userspace/profile/memory_owners.h"

namespace jvmbpf {
namespace {

class LedgerGauges final : public Collector {
 public:
  explicit LedgerGauges(Session& session)
      : processes_(session.processes),
        keeper_(session.shared_or_new<LedgerKeeper>()),
        has_rss_(session.id_of("rss")) {}

  Result<void> start(Batch& batch) override {
    each_chunk(now(), batch);
    keeper_->wait_for_asked(kSecond / 2);  // Or what grows in the first moments would be missed.
    file_began_ = now();
    each_chunk(file_began_, batch);
    return {};
  }

  void each_chunk(Nanos time, Batch& batch) override {
    processes_.for_each([&](ProcessImage& image) {
      if (jvm_of(image) == nullptr || jvm_of(image)->is_starting()) return;
      const std::uint64_t key = image.sampled->key;
      jvms_.try_emplace(key, Followed{image.sampled, image.sampled->slot, image.started});
      keeper_->refresh(key, image.pid);
    });
    for (auto& [key, jvm] : jvms_) {
      const auto ledger = keeper_->latest(key);
      if (ledger && std::exchange(jvm.written_at, ledger->time) != ledger->time)
        write(*ledger, std::min(std::max(ledger->time, file_began_), time), jvm, batch);
    }
    std::erase_if(jvms_, [&](const auto& entry) {
      const bool has_ended = entry.second.process.expired();
      if (has_ended && !has_rss_) keeper_->forget(entry.first);
      return has_ended;
    });
  }

  // Each file gets one.
  void end_file(Batch& /*batch*/) override {
    file_began_ = now() + kSecond / 10;
    for (auto& [key, jvm] : jvms_) {
      if (keeper_->is_current(key) && !jvm.process.expired()) jvm.written_at = 0;
    }
  }

  void finish(Nanos end, Batch& batch) override {
    each_chunk(end, batch);
    if (has_rss_) return;
    std::vector<std::uint64_t> keys;
    processes_.for_each([&](ProcessImage& image) { keys.push_back(image.sampled->key); });
    keeper_->finish(keys, 2 * kSecond);
    processes_.for_each([&](ProcessImage& image) {
      const std::uint64_t key = image.sampled->key;
      if (keeper_->latest(key) && !keeper_->is_current(key) && !is_ending(image.pid))
        batch.notes.push_back(fmt::format(
            "the memory of JVM {} could not be read at the end, so late growth is missing",
            raw(image.pid)));
    });
  }

 private:
  struct Followed {
    std::weak_ptr<SampledProcess> process;
    std::shared_ptr<ProcessSlot> slot;
    Nanos started = 0, written_at = 0;
    std::set<std::string_view> owners{};  // That it has ever had.
  };

  static void write(const Ledger& ledger, Nanos time, Followed& jvm, Batch& batch) {
    constexpr Nanos kStartUp = 30 * kSecond;
    for (const auto& entry : ledger.owners) jvm.owners.insert(entry.first);
    for (const std::string_view name : jvm.owners)
      batch.readings.push_back({std::string{owner::kGaugePrefix}.append(name), jvm.slot, time,
                                static_cast<std::int64_t>(ledger.of(name))});
    if (jvm.started != 0 && time < jvm.started + kStartUp)
      batch.readings.push_back({owner::kGaugeStarting, jvm.slot, time, 1});
  }

  SampledProcesses& processes_;
  std::shared_ptr<LedgerKeeper> keeper_;
  bool has_rss_;  // That event then ends the keeper's work.
  Nanos file_began_ = 0;
  std::map<std::uint64_t, Followed> jvms_;  // By SampledProcess::key.
};

}  // namespace

std::unique_ptr<Collector> make_ledger_gauges(Session& session) {
  return std::make_unique<LedgerGauges>(session);
}

}  // namespace jvmbpf
