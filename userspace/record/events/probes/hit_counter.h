#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bpf/probe_abi.h"
#include "userspace/record/events/collector.h"
#include "userspace/record/kernel/bpf_programs.h"

namespace jvmbpf {

// Loads the named programs of probe.bpf.c. Of `config`, the caller fills in the rates.
Result<BpfPrograms> load_probe_programs(Session& session, EventId id, probe_config config,
                                        std::initializer_list<std::string_view> programs);

Result<void> refuse_min(const EventRequest& request);

// Says when hits have cost the target too much for too long, sampled or not.
class HitAllowance {
 public:
  // It may run `burst` hits ahead of `per_second` on each CPU that has any.
  HitAllowance(std::uint64_t per_second, std::uint64_t burst)
      : per_second_(static_cast<double>(per_second)), burst_(static_cast<double>(burst)) {}
  static HitAllowance for_uprobes();

  // `hits` is the total so far.
  bool is_spent(std::uint64_t hits, std::size_t busy_cpus);
  // The note for the recording, once it is spent.
  [[nodiscard]] std::string detach_note(const std::string& label) const;

 private:
  double per_second_, burst_;
  double ahead_ = 0;
  std::uint64_t hits_ = 0;
  Nanos checked_at_ = 0, began_at_ = 0;
};

// An event whose value is a number of hits. A sample stands for its own hit and for those that its
// CPU passed over before the next sample, so the total is exact however thin the samples are.
class HitCounter : public EventSource {
 public:
  struct Loaded {
    BpfPrograms programs;
    std::span<hit_slot> slots;
  };
  // With no `rate`, in samples a second on each CPU, only the guard thins.
  static Result<Loaded> load(Session& session, EventId id, const char* program, std::uint64_t every,
                             std::optional<std::uint32_t> rate = {});

  HitCounter(Event event, Loaded loaded, bool was_asked_to_thin = false);

  [[nodiscard]] Event describe() const override { return event_; }
  void take(ProcessImage& image, const sample_record& record, StagedSample sample,
            Batch& batch) override;
  void each_chunk(Nanos time, Batch& batch) override;
  void finish(Nanos end, Batch& batch) override;
  [[nodiscard]] std::uint64_t map_bytes() const override { return programs_.map_bytes(); }

 protected:
  [[nodiscard]] const BpfPrograms& programs() const { return programs_; }
  void set_paused(bool paused);
  bool has_spent(HitAllowance& allowance);

 private:
  struct Account {
    std::optional<StagedSample> held;  // Until the hits after it are known.
    std::uint64_t held_total = 0;
    std::uint64_t weighed = 0;  // Of the slot's total.
    std::uint64_t hits_seen = 0;
  };
  static void release(Account& account, std::uint64_t total, Batch& batch);

  Event event_;
  BpfPrograms programs_;
  std::span<hit_slot> slots_;
  std::vector<Account> accounts_;
  bool has_told_of_thinning_;
};

}  // namespace jvmbpf
