#include "userspace/record/jvm/jvm.h"

#include <fmt/core.h>

#include <cerrno>

#include "base/clock.h"
#include "base/thread_work.h"
#include "symbolizer/hotspot/walk_layout.h"
#include "userspace/record/jvm/java_command.h"
#include "userspace/record/jvm/jvm_facts.h"

namespace jvmbpf {
namespace {

// Names can be read only while their code and their process live. So each sample is read at once
// while a JVM is young, and for a while after its code was unloaded faster than we read it.
constexpr Nanos kEagerFor = 3 * kSecond;

// Most JVMs that we see start are gone again before the agent could have paid for itself.
constexpr Nanos kYoungJvmGrace = kSecond;

// Audits come quickly until there are enough for a verdict. After that they would be a quarter of
// the recorder's work.
constexpr std::uint64_t kQuickAudits = 200;
constexpr Nanos kQuickAuditInterval = 50 * kMillisecond;
constexpr Nanos kSlowAuditInterval = 500 * kMillisecond;

// A JVM that generates classes has new frames for ever.
constexpr std::size_t kMaxNamerFrames = 100'000;

static_assert(JavaNamer::kNoEpoch == NO_EPOCH);

}  // namespace

Jvm::Jvm(Pid pid, Nanos started, const MappedRange& code, const MappedFile& libjvm,
         const RecordOptions& options, FrameTable& frames)
    : pid_(pid),
      options_(options),
      frames_(frames.lease()),
      memory_(ProcessMemory::open(pid)),
      libjvm_(libjvm.open_elf()),
      main_(main_class_or_jar(pid)),
      eager_until_(started == 0 ? 0 : started + kEagerFor) {
  if (!libjvm_) return;
  for (const Elf64_Phdr& segment : libjvm_->segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    load_bias_ = raw(code.start) - raw(code.offset) + segment.p_offset - segment.p_vaddr;
    break;
  }
}

Result<void> Jvm::read_layout() {
  if (!memory_) return memory_.error();
  if (!libjvm_) return libjvm_.error();
  if (!vm_) {
    TRY_VALUE(vm, VmStructs::read(*memory_, *libjvm_, load_bias_));
    vm_.emplace(std::move(vm));
  }
  TRY_VALUE(layout, read_walk_layout(*vm_, *memory_));
  TRY_VALUE(namer, JavaNamer::create(*vm_, *memory_, namer_frames_));
  layout_ = layout;
  namer_.emplace(std::move(namer));
  return {};
}

void Jvm::make_plan() {
  if (!memory_ && memory_.error().code() != ESRCH && memory_.error().code() != ENOENT) {
    plan_ = JavaPlan{.mode = JavaMode::kOff,
                     .warning = "Java code shows as [jit]: " + memory_.error().text()};
    entry_outdated_ = has_news_ = true;
    return;
  }
  const TimeoutWatch timeouts;
  const auto read = read_layout();
  if ((!read && (read.error().code() == EAGAIN || timeouts.has_seen_one())) || !memory_) {
    attach_at_ = now() + kYoungJvmGrace;
    return;
  }
  facts_ = read_jvm_facts(pid_, vm_ ? &*vm_ : nullptr, *memory_);
  facts_.layout_known = static_cast<bool>(read);
  const bool needs_agent =
      options_.needs_spans || AgentRequest::of(options_.events, facts_.release).wanted != 0;
  plan_ = plan_java_profiling(
      facts_,
      {.mode = options_.java, .watching = options_.watching, .event_needs_agent = needs_agent});
  if (needs_agent || plan_->mode == JavaMode::kAgct || !plan_->load_agent) attach_at_ = 0;
  if (vm_) {
    description_ = describe_jvm(*vm_, *memory_);
    if (plan_->precise_inlining) {
      if (auto on = DebugInfoSwitch::turn_on(pid_, *vm_, *memory_))
        debug_info_.emplace(std::move(*on));
    }
  }
  entry_outdated_ = has_news_ = true;
}

void Jvm::renew_namer() {
  auto namer = JavaNamer::create(*vm_, *memory_, namer_frames_);
  if (!namer) return;
  namer_.emplace(std::move(*namer));
  namer_frames_ = frames_.lease();
}

bool Jvm::begin_round(std::uint64_t round) {
  if (std::exchange(round_, round) != round) {
    if (!plan_) make_plan();
    if (options_.watching && namer_frames_.leased() > kMaxNamerFrames) renew_namer();
    if (namer_) namer_->begin_batch();
  }
  return std::exchange(entry_outdated_, false);
}

signal_mode Jvm::wanted_signals() const {
  if (!agent_ || !agent_->link().answers_signals()) return SIGNAL_NEVER;
  if (plan_->mode == JavaMode::kAgct) return SIGNAL_JAVA;
  // An audit is not worth calling the program's own handler for.
  return agent_->link().shares_signal() ? SIGNAL_NEVER : SIGNAL_AUDIT;
}

void Jvm::do_without_agent(const Error& cause) {
  facts_.agent_loaded = false;
  facts_.attach_disabled = true;
  facts_.layout_known &= !walk_is_distrusted_;
  plan_ = plan_java_profiling(facts_, {.mode = options_.java});
  // The plan's own warning would blame attaching, whatever the cause.
  plan_->warning = fmt::format("{}, as it has no agent: {}",
                               plan_->walks() ? "walked from outside" : "Java code shows as [jit]",
                               cause.text());
  const bool is_routine = cause.code() == ESRCH || cause.code() == ECANCELED;
  if (is_routine && plan_->walks()) plan_->warning.clear();
  entry_outdated_ = has_news_ = true;
}

void Jvm::follow_agent() {
  const AgentLink& link = agent_->link();
  has_news_ |= !had_agent_ && agent_->namer() != nullptr;
  had_agent_ |= agent_->namer() != nullptr;
  has_news_ |= agent_->score().audited / 16 != score_.audited / 16;
  entry_outdated_ |= score_.audited < kQuickAudits && agent_->score().audited >= kQuickAudits;
  score_ = agent_->score();
  // Only a new note is news, since a count in one may rise in every round.
  const std::size_t notes_before = std::exchange(agent_notes_, link.notes()).size();
  has_news_ |= agent_notes_.size() != notes_before;
  if (link.failure()) {
    if (plan_->use_agent) do_without_agent(*link.failure());
  } else if (plan_->mode == JavaMode::kAuto && score_.walk_is_unsound()) {
    walk_is_distrusted_ = entry_outdated_ = has_news_ = true;
    plan_->mode = JavaMode::kAgct;
    plan_->warning = fmt::format(
        "switched to AsyncGetCallTrace, which disagreed with {} of {} walks, so earlier stacks may "
        "be wrong; use --java agct for this JVM",
        score_.audited - score_.agreed, score_.audited);
  }
  const signal_mode signals = wanted_signals();
  entry_outdated_ |= std::exchange(signals_, signals) != signals;
}

void Jvm::poll(Batch& batch) {
  if (!agent_ && plan_ && plan_->use_agent && now() >= attach_at_) {
    const bool flag_is_known =
        vm_ && vm_->flag<std::uint8_t>(*memory_, "DisableAttachMechanism") == 0;
    agent_.emplace(
        pid_,
        AgentOptions{plan_->load_agent, flag_is_known ? std::optional{false} : std::nullopt,
                     AgentRequest::of(options_.events, facts_.release)},
        frames_);
  }
  if (!agent_) return;
  agent_->poll(batch, false);
  follow_agent();
}

void Jvm::deliver(StagedSample sample, const sample_record& header, Batch& batch) {
  if (agent_ && agent_->namer() != nullptr && (header.flags & SAMPLE_SIGNALLED) != 0) {
    if (plan_->mode == JavaMode::kAgct) return agent_->await_frames(std::move(sample), header);
    agent_->await_audit(sample, header);
  }
  batch.samples.push_back(std::move(sample));
}

void Jvm::finish(Batch& batch) {
  debug_info_.reset();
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

const hotspot_layout* Jvm::layout() const {
  // In `agct` the walk still finds the native root, and serves until the agent is ready.
  const bool walked = layout_ && plan_ && plan_->mode != JavaMode::kOff && !walk_is_distrusted_;
  return walked ? &*layout_ : nullptr;
}

JvmMemoryReader* Jvm::memory_reader() {
  if (!memory_reader_ && plan_ && vm_) memory_reader_.emplace(*vm_, *memory_);
  return memory_reader_ ? &*memory_reader_ : nullptr;
}

void Jvm::fill(process_entry& entry) const {
  entry.eager_until = static_cast<__u64>(eager_until_);
  entry.signal_mode = signals_;
  entry.audit_interval = score_.audited < kQuickAudits ? kQuickAuditInterval : kSlowAuditInterval;
  const hotspot_layout* walked = layout();
  if (walked == nullptr || !namer_) return;
  entry.has_jvm = 1;
  entry.jvm = *walked;
  entry.epoch_address = namer_->epoch_address();
}

void Jvm::name(const raw_frame& frame, const sample_record& sample, std::vector<FrameId>& out) {
  if (!namer_ || namer_->append(frame, sample.epoch, out)) return;
  if (AgentNamer* agent = agent_ && frame.kind == FRAME_COMPILED ? agent_->namer() : nullptr) {
    if (const auto published = agent->name_compiled(frame); !published.empty()) {
      out.pop_back();  // It was `[unloaded]`.
      out.insert(out.end(), published.begin(), published.end());
      return;
    }
  }
  if (const auto time = static_cast<Nanos>(sample.time); time > eager_until_ - kSecond) {
    eager_until_ = time + 10 * kEagerFor;
    entry_outdated_ = true;
  }
}

std::optional<std::string> Jvm::thread_name(Pid inner_tid, std::string_view comm) {
  if (!vm_ || !memory_) return std::nullopt;
  if (!thread_names_) {
    auto names = JavaThreadNames::create(*vm_, *memory_);
    if (!names) return std::nullopt;
    thread_names_.emplace(std::move(*names));
  }
  return thread_names_->name(raw(inner_tid), comm);
}

void Jvm::describe(Process& process) const {
  if (main_ || !description_.main.empty()) process.name = main_.value_or(description_.main);
  process.jvm = JvmInfo{.version = description_.version,
                        .vm_name = description_.vm_name,
                        .mode = std::string{to_string(plan_ ? plan_->mode : options_.java)},
                        .agent = had_agent_,
                        .audited = score_.audited,
                        .agreed = score_.agreed,
                        .flags = description_.flags};
  if (plan_ && !plan_->warning.empty()) process.notes.push_back(plan_->warning);
  process.notes.insert(process.notes.end(), agent_notes_.begin(), agent_notes_.end());
}

}  // namespace jvmbpf
