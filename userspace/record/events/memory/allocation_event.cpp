// `malloc` and `leaks`, from the samples that the agent's hooks take in each JVM.

#include <absl/container/flat_hash_map.h>
#include <bpf/bpf.h>
#include <fmt/core.h>

#include <set>

#include "base/embedded.h"
#include "base/file.h"
#include "base/usage_error.h"
#include "bpf/malloc_abi.h"
#include "userspace/record/events/collector.h"
#include "userspace/record/events/memory/allocation_request.h"
#include "userspace/record/events/probes/probe_points.h"
#include "userspace/record/pipeline/resolver.h"
#include "userspace/record/target/target.h"

EMBEDDED_FILE(malloc_object)

namespace jvmbpf {
namespace {

class AllocationEvent : public EventSource {
 public:
  explicit AllocationEvent(std::string name) : name_(std::move(name)) {}
  [[nodiscard]] Event describe() const override { return {name_, "bytes", 0}; }

 private:
  std::string name_;
};

// The first of the two events, which also makes the samples of the other.
class AllocationSampler final : public AllocationEvent {
 public:
  AllocationSampler(std::string name, BpfPrograms programs, malloc_state& state, Session& session)
      : AllocationEvent(std::move(name)),
        request_(AllocationRequest::of(session.options.events)),
        programs_(std::move(programs)),
        state_(state),
        session_(session) {}

  Result<void> start(Batch& /*batch*/) override {
    session_.resolver.watch_new_code([this](Pid pid) { candidates_.insert(pid); });
    for (const Pid pid : session_.target.current_processes(session_.sampler))
      candidates_.insert(pid);
    return {};
  }

  void each_round(Batch& batch) override {
    if (state_.stopped != 0) return;
    adopt_jvms(batch);
    session_.resolver.for_each_process([&](ProcessImage& image) {
      if (image.sampled->jvm) follow_jvm(image, batch);
    });
  }

  void each_chunk(Nanos /*time*/, Batch& batch) override {
    const std::uint64_t untracked = state_.untracked;
    if (request_.leaks && untracked != untracked_) {
      batch.lost["too many blocks for leaks"] += untracked - std::exchange(untracked_, untracked);
    }
  }

  void take(ProcessImage& /*image*/, const sample_record& record, StagedSample sample,
            Batch& batch) override {
    if (record.detail[1] >= channel::kAllocationCalls) return;
    name_leaf(sample, channel::kAllocationCallNames[record.detail[1]]);
    const live_block block{record.image, record.detail[0]};
    if (request_.leaks && block.address != 0 && is_live(block)) hold(block, sample);
    if (!request_.allocated) return;
    sample.event = *request_.allocated;
    batch.samples.push_back(std::move(sample));
  }

  void stop() override { state_.stopped = 1; }

  void finish(Nanos /*end*/, Batch& batch) override {
    forget_freed();
    for (auto& entry : held_) batch.samples.push_back(std::move(entry.second));
    std::ranges::stable_sort(batch.samples, {}, &StagedSample::time);
    batch.unused_files.insert(batch.unused_files.end(), files_.begin(), files_.end());
    if (!found_hooks_)
      batch.notes.emplace_back(
          "malloc and leaks are sampled only in JVMs that have the agent, and there was none");
  }

  [[nodiscard]] std::uint64_t map_bytes() const override { return programs_.map_bytes(); }

 private:
  // These events give no sample, by which a JVM would be noticed, until it has the agent.
  void adopt_jvms(Batch& batch) {
    for (const Pid pid : std::exchange(candidates_, {})) {
      if (!session_.target.includes(pid, session_.sampler)) continue;
      const auto maps = read_file(proc_path(pid, "maps"));
      if (maps && maps->find("/libjvm.so") != std::string::npos) starting_.insert(pid);
    }
    std::erase_if(starting_, [&](Pid pid) {
      if (!read_program_name(pid)) return true;
      const ProcessImage& image = session_.resolver.adopt(pid, batch);
      return image.ended || !image.sampled->jvm || !image.sampled->jvm->is_starting();
    });
  }

  void follow_jvm(ProcessImage& image, Batch& batch) {
    const AgentLink* link = image.sampled->jvm->agent_link();
    if (link == nullptr || !link->is_connected() || probes_.contains(image.sampled->key)) return;
    auto probe = attach_probe(image, *link);
    found_hooks_ = true;
    if (!probe) {
      batch.notes.push_back(
          fmt::format("malloc is not sampled in JVM {}: {}", raw(image.pid), probe.error().text()));
    }
    probes_[image.sampled->key] = probe ? std::move(*probe) : nullptr;
  }

  Result<BpfLink> attach_probe(const ProcessImage& image, const AgentLink& link) {
    const auto address = link.allocation_probe();
    if (!address) return Error{"its agent has no hooks for it"};
    TRY_VALUE(ranges, read_executable_maps(image.pid));
    for (const MappedRange& range : ranges) {
      if (*address < range.start || *address >= range.end) continue;
      TRY_VALUE(file,
                open_regular(proc_path(image.pid, fmt::format("map_files/{:x}-{:x}",
                                                              raw(range.start), raw(range.end)))));
      const FileOffset offset{raw(range.offset) + raw(*address) - raw(range.start)};
      TRY_VALUE(event, open_uprobe(file, {.instruction = offset}, image.pid));
      return programs_.attach("on_sampled_call", std::move(event));
    }
    return Error{"its agent is not where it says"};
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
    for (const Site& site : sample.sites) {
      if (site.file != nullptr) files_.insert(site.file->shared_from_this());
    }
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

  AllocationRequest request_;
  BpfPrograms programs_;
  int live_blocks_ = programs_.map_fd("live_blocks");
  malloc_state& state_;
  Session& session_;
  std::set<Pid> candidates_;
  std::set<Pid> starting_;
  absl::flat_hash_map<std::uint64_t, BpfLink> probes_;  // By SampledProcess::key.
  absl::flat_hash_map<std::pair<__u64, __u64>, StagedSample> held_;
  std::set<std::shared_ptr<MappedFile>> files_;  // Held samples point at them.
  std::size_t forget_at_ = 0;
  std::uint64_t untracked_ = 0;
  bool found_hooks_ = false;
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_allocation_event(const EventRequest& request, EventId id,
                                                           Session& session) {
  if (request.min)
    return usage_error("-e " + request.name + " takes no min=")
        .with_hint("set its rate with every=BYTES");
  if (request.every > channel::kMaxAllocationInterval)
    return usage_error("-e " + request.name + " takes at most every=1g");
  const auto both = AllocationRequest::of(session.options.events);
  if (id != std::min(both.allocated.value_or(id), both.leaks.value_or(id))) {
    return {std::make_unique<AllocationEvent>(request.name)};
  }
  TRY_VALUE(programs, session.sampler.open_programs(malloc_object()));
  programs.set_constants(".rodata.event", __u32{raw(id)});
  TRY(programs.load());
  TRY_VALUE(state, programs.mapped<malloc_state>("malloc_states"));
  return {std::make_unique<AllocationSampler>(request.name, std::move(programs), state.front(),
                                              session)};
}

}  // namespace jvmbpf
