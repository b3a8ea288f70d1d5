#include "userspace/runtimes/hotspot/jvm_supervisor.h"

#include <fmt/core.h>

#include <cerrno>

#include "base/clock.h"
#include "userspace/runtimes/hotspot/tlab_limit.h"

namespace jvmbpf {
namespace {

// Most JVMs that we see start are gone again before the agent could have paid for itself.
constexpr Nanos kYoungJvmGrace = kSecond;

// Quick audits are a quarter of the recorder's work. So they last only until a few have all agreed,
// or, once one has not, until there are enough for a verdict.
Nanos audit_interval(const AuditScore& score) {
  const std::uint64_t enough = score.agreed == score.audited ? 40 : 200;
  return score.audited < enough ? 50 * kMillisecond : 500 * kMillisecond;
}

}  // namespace

void JvmSupervisor::spare_young_jvm() { attach_at_ = now() + kYoungJvmGrace; }

void JvmSupervisor::do_without_java(const Error& cause) {
  plan_ = JavaPlan{.mode = JavaMode::kOff, .warning = "Java code shows as [jit]: " + cause.text()};
  entry_outdated_ = has_news_ = true;
}

void JvmSupervisor::make_plan(const JvmFacts& facts, const VmStructs* vm, const Memory& memory) {
  facts_ = facts;
  request_ = options_.request_for(facts);
  if (vm != nullptr) {
    if (request_.wants_varied_tlabs) request_.tlab_limit_slot = find_tlab_limit_slot(*vm, memory);
    if (vm->flag<std::uint8_t>(memory, "DisableAttachMechanism") == 0) attach_disabled_ = false;
  }
  const bool needs_agent = options_.needs_spans || request_.wanted != 0;
  // JDK 8's `alloc` works without one, but is better with it.
  const bool gains_by_agent = request_.tlab_limit_slot.has_value();
  plan_ = plan_java_profiling(facts_, {.mode = options_.mode,
                                       .watching = options_.watching && !gains_by_agent,
                                       .event_needs_agent = needs_agent});
  if (needs_agent || gains_by_agent || plan_->mode == JavaMode::kAgct || !plan_->load_agent)
    attach_at_ = 0;
  entry_outdated_ = has_news_ = true;
}

signal_mode JvmSupervisor::wanted_signals() const {
  if (!agent_ || !agent_->link().answers_signals()) return SIGNAL_NEVER;
  if (plan_->mode == JavaMode::kAgct) return SIGNAL_JAVA;
  // An audit is not worth calling the program's own handler for.
  return agent_->link().shares_signal() ? SIGNAL_NEVER : SIGNAL_AUDIT;
}

void JvmSupervisor::do_without_agent(const Error& cause) {
  facts_.agent_loaded = false;
  facts_.attach_disabled = true;
  facts_.layout_known &= !walk_is_distrusted_;
  plan_ = plan_java_profiling(facts_, {.mode = options_.mode});
  // The plan's own warning would blame attaching, whatever the cause.
  plan_->warning = fmt::format("{}, as it has no agent: {}",
                               plan_->walks() ? "walked from outside" : "Java code shows as [jit]",
                               cause.text());
  const bool is_routine = cause.code() == ESRCH || cause.code() == ECANCELED;
  if (is_routine && plan_->walks()) plan_->warning.clear();
  entry_outdated_ = has_news_ = true;
}

void JvmSupervisor::follow_agent() {
  const AgentLink& link = agent_->link();
  has_news_ |= !had_agent_ && agent_->namer() != nullptr;
  had_agent_ |= agent_->namer() != nullptr;
  has_news_ |= agent_->score().audited / 16 != score_.audited / 16;
  entry_outdated_ |= audit_interval(agent_->score()) != audit_interval(score_);
  score_ = agent_->score();
  // Only a new note is news, since a count in one may rise in every round.
  const std::size_t notes_before = std::exchange(agent_notes_, link.notes()).size();
  has_news_ |= agent_notes_.size() != notes_before;
  if (link.failure()) {
    if (plan_->use_agent) do_without_agent(*link.failure());
  } else if (plan_->mode == JavaMode::kAuto && score_.walk_is_unsound()) {
    walk_is_distrusted_ = entry_outdated_ = has_news_ = true;
    plan_->mode = JavaMode::kAgct;
    agent_->link().ask_for_all_stacks();
    plan_->warning = fmt::format(
        "switched to AsyncGetCallTrace, which disagreed with {} of {} walks, so earlier stacks may "
        "be wrong; use --java agct for this JVM",
        score_.audited - score_.agreed, score_.audited);
  }
  const signal_mode signals = wanted_signals();
  entry_outdated_ |= std::exchange(signals_, signals) != signals;
}

void JvmSupervisor::poll(Batch& batch) {
  if (!agent_ && plan_ && plan_->use_agent && now() >= attach_at_) {
    if (plan_->mode != JavaMode::kAgct) {
      request_.stacks = facts_.near_memory_limit ? AgentStacks::kNone : AgentStacks::kAudits;
    }
    agent_.emplace(pid_, AgentOptions{plan_->load_agent, attach_disabled_, request_}, frames_);
  }
  if (!agent_) return;
  agent_->poll(batch, false);
  follow_agent();
}

void JvmSupervisor::deliver(StagedSample sample, const sample_record& header, Batch& batch) {
  if (agent_ && agent_->namer() != nullptr && (header.flags & SAMPLE_SIGNALLED) != 0) {
    if (plan_->mode == JavaMode::kAgct) return agent_->await_frames(std::move(sample), header);
    agent_->await_audit(sample, header);
  }
  batch.samples.push_back(std::move(sample));
}

void JvmSupervisor::finish(Batch& batch) {
  if (!agent_) return;
  agent_->poll(batch, true);
  follow_agent();
  agent_notes_ = agent_->link().notes();
  if (!had_agent_ && plan_->mode == JavaMode::kAgct) {
    do_without_agent(Error{"the JVM or the recording ended before the agent was ready"});
  }
  agent_.reset();
  plan_->use_agent = false;
  has_news_ = true;
}

void JvmSupervisor::fill(process_entry& entry) const {
  entry.signal_mode = signals_;
  entry.audit_interval = audit_interval(score_);
}

void JvmSupervisor::describe(Process& process) const {
  JvmInfo& jvm = process.jvm.value();
  jvm.mode = to_string(plan_ ? plan_->mode : options_.mode);
  jvm.agent = had_agent_;
  jvm.audited = score_.audited;
  jvm.agreed = score_.agreed;
  if (plan_ && !plan_->warning.empty()) process.notes.push_back(plan_->warning);
  process.notes.insert(process.notes.end(), agent_notes_.begin(), agent_notes_.end());
}

}  // namespace jvmbpf
