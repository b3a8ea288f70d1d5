// The events that count how often a place in code is reached: tracepoints, kprobes, uprobes, USDT.

#include <algorithm>
#include <cerrno>
#include <future>

#include "base/usage_error.h"
#include "userspace/events/probes/hit_counter.h"
#include "userspace/events/probes/target_probes.h"
#include "userspace/system/kernel_events.h"
#include "userspace/system/nearest_names.h"
#include "userspace/system/perf_event.h"

namespace jvmbpf {
namespace {

// A hit that is not sampled takes some tenths of a microsecond.
constexpr std::uint64_t kKernelHitsPerSecond = 500'000;
constexpr std::uint64_t kKernelBurst = 10'000'000;

class KernelProbeEvent final : public HitCounter {
 public:
  KernelProbeEvent(const std::string& name, Loaded loaded, Fd event)
      : HitCounter({name, "count"}, std::move(loaded)),

        event_(std::move(event)) {}

  Result<void> start(Batch& /*batch*/) override {
    TRY_VALUE(link, attach_program(program(), std::move(event_)));
    link_ = std::move(link);
    return {};
  }

  void each_round(Batch& batch) override {
    if (!link_ || !has_spent(allowance_)) return;
    batch.lasting_notes.push_back(allowance_.detach_note(describe().name));
    stop();
  }

  void stop() override {
    if (!link_) return;
    set_paused(true);
    removal_ =
        std::async(std::launch::async, [link = std::move(link_)]() mutable { link.reset(); });
  }

 private:
  Fd event_;
  BpfLink link_;
  std::future<void> removal_;
  HitAllowance allowance_{kKernelHitsPerSecond, kKernelBurst};
};

class UserProbeEvent final : public HitCounter {
 public:
  UserProbeEvent(const std::string& name, Loaded loaded)
      : HitCounter({name, "count"}, std::move(loaded)) {}

  Result<void> attach(Session& session, const ProbeName& name) {
    set_paused(true);
    TRY_VALUE(probes, TargetProbes::attach(session, describe().name, {{name, program()}}));
    probes_ = std::move(probes);
    return {};
  }

  Result<void> start(Batch& /*batch*/) override {
    set_paused(false);
    return {};
  }

  void each_round(Batch& batch) override {
    probes_->each_round(batch);
    if (is_stopped_ || !has_spent(allowance_)) return;
    batch.lasting_notes.push_back(allowance_.detach_note(describe().name));
    stop();
  }

  void each_chunk(Nanos time, Batch& batch) override {
    HitCounter::each_chunk(time, batch);
    probes_->each_chunk(time, batch);
  }

  void stop() override {
    is_stopped_ = true;
    set_paused(true);
    probes_->stop();
  }

  void finish(Nanos end, Batch& batch) override {
    HitCounter::finish(end, batch);
    probes_->finish(end, batch);
  }

 private:
  std::unique_ptr<TargetProbes> probes_;
  HitAllowance allowance_ = HitAllowance::for_uprobes();
  bool is_stopped_ = false;
};

Error with_nearest(const Error& error, std::string_view wanted,
                   const std::vector<std::string>& names) {
  NearestNames nearest{wanted};
  for (const std::string& name : names) nearest.offer(name);
  return error.with_hint(nearest.question() + "`jvmbpf list PATTERN` shows what there is");
}

// The kernel keeps a probe from interrupting another, or a tick. The other events' programs it does
// not guard, and a sample taken while one of them holds the ring's lock would wait for ever.
Result<void> refuse_lock_probe_beside_others(const EventRequest& request,
                                             const EventOptions& options) {
  const bool is_in_locks = request.name.find("spin_") != std::string::npos ||
                           request.name.find("preempt") != std::string::npos ||
                           request.name.starts_with("lock:");
  const bool has_others = std::ranges::any_of(options.events, [&](const EventRequest& other) {
    return other.name != "cpu" && !other.name.starts_with("lock:") && other.name != request.name;
  });
  if (!is_in_locks || !has_others) return {};
  return usage_error(request.name + " is in the kernel's spin locks, which other events take")
      .with_hint("record it alone, or with cpu");
}

Result<std::unique_ptr<EventSource>> make_kernel_probe(const EventRequest& request, EventId id,
                                                       Session& session, ProbeProgram program,
                                                       Fd event) {
  TRY(refuse_min(request));
  TRY_VALUE(loaded, HitCounter::load(session, id, program, request.every.value_or(1)));
  return {std::make_unique<KernelProbeEvent>(request.name, std::move(loaded), std::move(event))};
}

Result<std::unique_ptr<EventSource>> make_user_probe(const EventRequest& request, EventId id,
                                                     Session& session,
                                                     const Result<ProbeName>& name) {
  TRY(name);
  TRY(refuse_min(request));
  TRY_VALUE(loaded,
            HitCounter::load(session, id, &ProbeProgramSet::on_uprobe, request.every.value_or(1)));
  auto event = std::make_unique<UserProbeEvent>(request.name, std::move(loaded));
  TRY(event->attach(session, *name));
  return {std::move(event)};
}

std::string after_prefix(const EventRequest& request) {
  return request.name.substr(request.name.find(':') + 1);
}

}  // namespace

Result<std::unique_ptr<EventSource>> make_tracepoint_event(const EventRequest& request, EventId id,
                                                           Session& session) {
  TRY(refuse_lock_probe_beside_others(request, session.options));
  const auto number = tracepoint_id(request.name);
  if (!number) {
    if (number.error().code() != ENOENT) return number.error();
    TRY_VALUE(names, tracepoint_names());
    return with_nearest(number.error(), request.name, names);
  }
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_TRACEPOINT;
  attributes.config = *number;
  attributes.disabled = 1;
  TRY_VALUE(cpus, online_cpus());
  TRY_VALUE(event, open_cpu_event(attributes, cpus.front()));  // Its program runs on all of them.
  return make_kernel_probe(request, id, session, &ProbeProgramSet::on_tracepoint, std::move(event));
}

Result<std::unique_ptr<EventSource>> make_kprobe_event(const EventRequest& request, EventId id,
                                                       Session& session) {
  TRY(refuse_lock_probe_beside_others(request, session.options));
  if (!kernel_has_kprobes()) {
    return Error{"this kernel was built without kprobes"}.with_hint(
        "a tracepoint may do: `jvmbpf list` shows them");
  }
  const std::string function = after_prefix(request);
  auto event = open_kprobe(function);
  if (event)
    return make_kernel_probe(request, id, session, &ProbeProgramSet::on_kprobe, std::move(*event));
  const std::vector<std::string> names = kernel_function_names();
  if (!std::ranges::binary_search(names, function)) {
    return with_nearest(Error{"this kernel has no function " + function}, function, names);
  }
  return event.error()
      .with_context(request.name)
      .with_hint("it may be closed to tracing, or share its name with another; try its caller");
}

Result<std::unique_ptr<EventSource>> make_uprobe_event(const EventRequest& request, EventId id,
                                                       Session& session) {
  return make_user_probe(request, id, session, ProbeName::function(after_prefix(request)));
}

Result<std::unique_ptr<EventSource>> make_usdt_event(const EventRequest& request, EventId id,
                                                     Session& session) {
  return make_user_probe(request, id, session, ProbeName::marker(after_prefix(request)));
}

}  // namespace jvmbpf
