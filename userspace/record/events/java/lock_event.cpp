// `lock`: a sample and a span for each wait for a monitor or a java.util.concurrent lock.

#include "base/usage_error.h"
#include "symbolizer/hotspot/monitor_owners.h"
#include "userspace/record/events/java/agent_event.h"
#include "userspace/record/pipeline/sampled_process.h"
#include "userspace/record/process/process_table.h"

namespace jvmbpf {
namespace {

class LockEvent final : public AgentEvent {
 public:
  explicit LockEvent(Session& session) : AgentEvent(session, {"lock", "ns", 0}, channel::kLocks) {}

  void each_chunk(Nanos /*time*/, Batch& /*batch*/) override { owners_.clear(); }

 private:
  void take_call(ProcessImage& image, const channel::ProbeCall& call, StagedSample sample,
                 Batch& batch) override {
    const bool is_monitor = call.kind == channel::ProbeKind::kMonitor;
    const auto waited =
        static_cast<Nanos>(std::min(call.duration, static_cast<std::uint64_t>(sample.time)));
    Span span{.kind = "lock",
              .name = class_name_of_signature(call.text),
              .start = sample.time - waited,
              .duration = waited,
              .details = {{"type", is_monitor ? "monitor" : "park"}}};
    const auto site = std::ranges::find_if(
        sample.sites, [&](const Site& each) { return !is_lock_code(name_of(each)); });
    if (site != sample.sites.end()) span.details["site"] = name_of(*site);
    if (auto holder = is_monitor ? holder_name(*image.sampled, call.id) : std::nullopt) {
      span.details["holder"] = std::move(*holder);
    }
    sample.state = ThreadState::kSleeping;
    add_leaf(sample, span.name);
    batch.spans.push_back({std::move(span), sample.thread->process, sample.thread});
    batch.samples.push_back(std::move(sample));
  }

  static bool is_lock_code(std::string_view method) {
    return method.starts_with("java.util.concurrent.locks.") || method.ends_with(".Unsafe.park");
  }

  std::optional<std::string> holder_name(SampledProcess& process, std::uint64_t owner) {
    Jvm& jvm = *process.jvm;
    if (jvm.vm() == nullptr) return std::nullopt;
    const auto tid = owners_[process.key].find(*jvm.vm(), jvm.memory(), owner);
    return tid ? jvm.thread_name(*tid, "") : std::nullopt;
  }

  std::map<std::uint64_t, MonitorOwners> owners_;  // By SampledProcess::key.
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_lock_event(const EventRequest& request, EventId id,
                                                     Session& session) {
  if (request.every) {
    return usage_error("-e lock takes no every=").with_hint("min=TIME leaves out short waits");
  }
  auto event = std::make_unique<LockEvent>(session);
  TRY(event->open(id, {channel::ProbeKind::kMonitor, channel::ProbeKind::kPark}));
  return {std::move(event)};
}

}  // namespace jvmbpf
