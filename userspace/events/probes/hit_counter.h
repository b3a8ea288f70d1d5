#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bpf/probe_abi.h"
#include "userspace/events/event_source.h"
#include "userspace/events/probes/hit_allowance.h"
#include "userspace/events/probes/probe_programs.h"

namespace jvmbpf {

Result<void> refuse_min(const EventRequest& request);

// An event whose value is a number of hits. A sample stands for its own hit and for those that its
// CPU passed over before the next sample, so the total is exact however thin the samples are.
class HitCounter : public EventSource {
 public:
  struct Loaded {
    ProbePrograms programs;
    const bpf_program* program;
    std::span<hit_slot> slots;
  };
  // With no `rate`, in samples a second on each CPU, only the guard thins.
  static Result<Loaded> load(Session& session, EventId id, ProbeProgram program,
                             std::uint64_t every, std::optional<std::uint32_t> rate = {});

  HitCounter(Event event, Loaded loaded, bool was_asked_to_thin = false);

  [[nodiscard]] Event describe() const override { return event_; }
  void take(ProcessImage& image, const RawSample& input, StagedSample sample,
            Batch& batch) override;
  void each_chunk(Nanos time, Batch& batch) override;
  void finish(Nanos end, Batch& batch) override;
  [[nodiscard]] std::uint64_t map_bytes() const override { return programs_.map_bytes(); }

 protected:
  [[nodiscard]] const bpf_program* program() const { return program_; }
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
  ProbePrograms programs_;
  const bpf_program* program_;
  std::span<hit_slot> slots_;
  std::vector<Account> accounts_;
  bool has_told_of_thinning_;
};

}  // namespace jvmbpf
