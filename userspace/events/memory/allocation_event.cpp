// `malloc` and `leaks`, from the samples that the agent's hooks take in each JVM.

#include <absl/container/flat_hash_map.h>
#include <bpf/bpf.h>

#include <set>

#include "bpf/malloc_abi.h"
#include "bpf/sampler_abi.h"
#include "skeletons/malloc_bpf.h"
#include "userspace/batch/held_files.h"
#include "userspace/events/allocation_request.h"
#include "userspace/events/java/jvm_probes.h"
#include "userspace/events/jvms.h"
#include "userspace/system/kernel_support.h"

namespace jvmbpf {
namespace {

Event describe_malloc_event(std::string name) {
  const Timing timing = name == "leaks" ? Timing::kSnapshot : Timing::kInstant;
  return {std::move(name), "bytes", 0, Quantity::kOther, timing};
}

// The first of the two events, which also makes the samples of the other.
class AllocationSampler final : public AllocationEvent {
 public:
  AllocationSampler(std::string name, BpfPrograms<malloc_bpf> programs, malloc_state& state,
                    Session& session)
      : AllocationEvent(describe_malloc_event(std::move(name))),
        request_(AllocationRequest::of(session.options.events)),
        programs_(std::move(programs)),
        state_(state),
        session_(session) {}

  Result<void> start(Batch& /*batch*/) override {
    probes_.start();
    return {};
  }

  void each_round(Batch& batch) override {
    if (state_.stopped == 0) probes_.each_round("malloc", batch);
  }

  void each_chunk(Nanos /*time*/, Batch& batch) override {
    const std::uint64_t untracked = state_.untracked;
    if (request_.leaks && untracked != untracked_) {
      batch.lost["too many blocks for leaks"] += untracked - std::exchange(untracked_, untracked);
    }
  }

  void take(ProcessImage& image, const RawSample& input, StagedSample sample,
            Batch& batch) override {
    const sample_record& record = *input.header;
    if (record.detail[1] == CALL_WITHOUT_AGENT) {
      has_native_samples_ = true;
      return batch.samples.push_back(std::move(sample));
    }
    if (record.detail[1] >= channel::kAllocationCalls) return;
    name_leaf(sample, channel::kAllocationCallNames[record.detail[1]]);
    const live_block block{record.image, record.detail[0]};
    if (request_.leaks && block.address != 0 && is_live(block)) {
      owners_[block.image] = image.sampled;
      hold(block, sample);
    }
    if (!request_.allocated) return;
    sample.event = *request_.allocated;
    batch.samples.push_back(std::move(sample));
  }

  void end_file(Batch& batch) override {
    forget_freed();
    for (const auto& entry : held_) batch.samples.push_back(entry.second);
    forget_ended_processes();
  }

  void stop() override { state_.stopped = 1; }

  void finish(Nanos /*end*/, Batch& batch) override {
    forget_freed();
    for (auto& entry : held_) batch.samples.push_back(std::move(entry.second));
    std::ranges::stable_sort(batch.samples, {}, &StagedSample::time);
    if (probes_.found_any()) return;
    if (request_.leaks) {
      batch.notes.emplace_back(
          "leaks is sampled only in JVMs that have the agent, and there was none");
    }
    if (request_.allocated && !has_native_samples_) {
      batch.notes.emplace_back(
          "malloc has no samples: no JVM had the agent, and other processes allocated too little; "
          "a lower every=N samples more");
    }
  }

  [[nodiscard]] std::uint64_t map_bytes() const override { return programs_.map_bytes(); }

 private:
  static std::optional<Result<JvmProbes::Points>> locate_probe(ProcessImage& image,
                                                               Batch& /*batch*/) {
    const AgentLink* link = jvm_of(image)->agent_link();
    if (link != nullptr && link->failure()) return *link->failure();
    const channel::Control* control = link != nullptr ? link->control() : nullptr;
    if (control == nullptr) return std::nullopt;
    if ((control->granted & channel::kAllocations) == 0)
      return Error{"its agent has no hooks for it"};
    return JvmProbes::Points{VirtAddr{control->allocation_probe.load()}};
  }

  // The agent's own frames give way to the function that the program called.
  void name_leaf(StagedSample& sample, std::string_view function) {
    const MappedFile* agent = sample.sites.empty() ? nullptr : sample.sites.front().file;
    const auto caller = std::ranges::find_if(
        sample.sites, [&](const Site& site) { return agent == nullptr || site.file != agent; });
    sample.sites.insert(sample.sites.erase(sample.sites.begin(), caller),
                        Site::named(session_.frames.intern({.name = function})));
  }

  [[nodiscard]] bool is_live(const live_block& block) const {
    __u8 unused = 0;
    return bpf_map_lookup_elem(live_blocks_, &block, &unused) == 0;
  }

  // Records come in order, so the last one for an address is that of the block that lives there.
  void hold(const live_block& block, StagedSample sample) {
    files_.add(sample);
    sample.event = request_.leaks.value_or(sample.event);
    held_.insert_or_assign({block.image, block.address}, std::move(sample));
    if (held_.size() > forget_at_) forget_freed();
  }

  void forget_freed() {
    absl::erase_if(held_, [&](const auto& entry) {
      return !is_live({entry.first.first, entry.first.second});
    });
    forget_at_ = held_.size() * 3 / 2 + 1024;
  }

  // What they never freed has been listed for the last time.
  void forget_ended_processes() {
    const auto has_ended = [&](__u64 image) {
      const auto owner = owners_.find(image);
      return owner != owners_.end() && owner->second.expired();
    };
    if (std::ranges::none_of(owners_, [&](const auto& owner) { return has_ended(owner.first); })) {
      return;
    }
    absl::erase_if(held_, [&](const auto& entry) {
      const live_block block{entry.first.first, entry.first.second};
      if (has_ended(block.image)) bpf_map_delete_elem(live_blocks_, &block);
      return has_ended(block.image);
    });
    absl::erase_if(owners_, [](const auto& owner) { return owner.second.expired(); });
    // MappedFiles keeps the others until the samples that are on their way have been named.
    const auto earlier = std::exchange(files_, {});
    for (const auto& entry : held_) files_.add(entry.second);
  }

  AllocationRequest request_;
  BpfPrograms<malloc_bpf> programs_;
  int live_blocks_ = bpf_map__fd(programs_->maps.live_blocks);
  malloc_state& state_;
  Session& session_;
  JvmProbes probes_{session_, programs_->progs.on_sampled_call, locate_probe};
  absl::flat_hash_map<__u64, std::weak_ptr<SampledProcess>> owners_;  // By live_block::image.
  absl::flat_hash_map<std::pair<__u64, __u64>, StagedSample> held_;
  HeldFiles files_;  // Held samples point at them.
  std::size_t forget_at_ = 0;
  std::uint64_t untracked_ = 0;
  bool has_native_samples_ = false;
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_allocation_event(const EventRequest& request, EventId id,
                                                           Session& session) {
  TRY(check_allocation_options(request));
  if (!AllocationRequest::of(session.options.events).is_sampler(id)) {
    return {std::make_unique<AllocationEvent>(describe_malloc_event(request.name))};
  }
  TRY_VALUE(programs, open_programs<malloc_bpf>(session.source));
  programs->rodata_event->event = raw(id);
  if (!lets_probes_allocate()) bpf_map__set_map_flags(programs->maps.live_blocks, 0);
  TRY(programs.load());
  TRY_VALUE(state, programs.mapped<malloc_state>(programs->maps.malloc_states));
  return {std::make_unique<AllocationSampler>(request.name, std::move(programs), state.front(),
                                              session)};
}

void ask_for_malloc(const EventRequest& request, const JvmFacts& /*jvm*/, AgentRequest& agent) {
  agent.wanted |= channel::kAllocations;
  agent.allocation_interval = AllocationRequest::interval_with(request, agent.allocation_interval);
}

void ask_for_leaks(const EventRequest& request, const JvmFacts& jvm, AgentRequest& agent) {
  ask_for_malloc(request, jvm, agent);
  agent.wanted |= channel::kFrees;
}

}  // namespace jvmbpf
