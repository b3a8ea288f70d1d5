#include "userspace/events/methods/probed_jvm.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "jvm-agent/jdk_changes.h"
#include "userspace/runtimes/hotspot/agent/agent_link.h"

namespace jvmbpf {

Error would_deoptimise(Pid pid) {
  return Error{fmt::format("JVM {} gets no probes: before JDK {}, the first one discards all "
                           "compiled code, and the JVM is slow until it has warmed up again",
                           raw(pid), jdk::kRetransformKeepsCode)}
      .with_hint("add --allow-deopt to accept that");
}

void ProbedJvm::tell(const std::string& text, Batch& batch) const {
  session_.warn(text);
  batch.notes.push_back(text);
}

Result<void> ProbedJvm::ask_agent(AgentLink& link) {
  if (link.failure()) return *link.failure();
  if ((link.control()->granted & channel::kMethods) == 0) {
    return Error{"its agent is out of memory or file descriptors"};
  }
  // A JVM that we have started ourselves has no warm code to lose.
  const bool may_deoptimise = session_.options.allow_deopt || session_.target.follows_children();
  TRY_VALUE(table, ProbeTable::open(pid_, requests_, may_deoptimise));
  table_.emplace(std::move(table));
  clock_offset_ = link.feed()->clock_offset;
  return {};
}

void ProbedJvm::follow(AgentLink* link, Batch& batch) {
  if (!has_asked_ && link != nullptr && (link->control() != nullptr || link->failure())) {
    has_asked_ = true;
    if (const auto asked = ask_agent(*link); !asked) {
      tell(fmt::format("JVM {} gets no probes: {}", raw(pid_), asked.error().text()), batch);
    }
  }
  if (table_) tell_news(batch);
}

void ProbedJvm::tell_news(Batch& batch) {
  // Read first, so that all that the search found is among the methods.
  const std::uint32_t fresh = table_->conditions() & ~conditions_told_;
  conditions_told_ |= fresh;
  table_->follow();
  if ((fresh & method_table::kWouldDeoptimise) != 0) tell(would_deoptimise(pid_).text(), batch);
  if ((fresh & method_table::kBroken) != 0) {
    tell(fmt::format("JVM {} gets no probes: {}", raw(pid_), table_->problem()), batch);
  }
  if ((fresh & method_table::kTooManyMethods) != 0) {
    tell(fmt::format("only the first {} matching methods of JVM {} get probes; name fewer",
                     method_table::kMaxMethods, raw(pid_)),
         batch);
  }
  for (std::size_t i = 0; i < requests_.size() && (fresh & method_table::kSearched) != 0; ++i) {
    if (std::ranges::none_of(
            methods(), [&](const MethodTimes& each) { return (each.patterns >> i & 1) != 0; })) {
      session_.warn(fmt::format("no method of JVM {} matches {} yet; new classes are watched",
                                raw(pid_), requests_[i].name.substr(kMethodEventPrefix.size())));
    }
  }
  const auto untold = methods().subspan(methods_told_);
  if (std::ranges::any_of(
          untold, [](const MethodTimes& each) { return !each.probed && each.problem.empty(); }))
    return;
  methods_told_ = methods().size();
  for (const MethodTimes& method : untold) {
    if (method.probed) continue;
    tell(fmt::format("{} in JVM {} gets no probe: {}", method.name, raw(pid_), method.problem),
         batch);
  }
  if (std::ranges::any_of(untold, &MethodTimes::probed)) {
    const auto probed = std::ranges::count_if(methods(), &MethodTimes::probed);
    session_.warn(fmt::format("probes are in {} method{} of JVM {}", probed, probed == 1 ? "" : "s",
                              raw(pid_)));
  }
}

void ProbedJvm::read_counts(Batch& batch) {
  if (!table_) return;
  table_->read_counts();
  std::uint64_t unreported = 0;
  for (const MethodTimes& method : methods()) unreported += method.unreported;
  if (unreported <= unreported_) return;
  if (unreported_ == 0) {
    batch.notes.push_back(fmt::format(
        "JVM {} made more calls of one length than can be kept with their stacks, so some are "
        "lost; raise min=, or count them all with `jvmbpf trace`",
        raw(pid_)));
  }
  batch.lost["too many calls"] += unreported - std::exchange(unreported_, unreported);
}

void ProbedJvm::stop_counting() {
  if (table_) table_->stop_counting();
}

void ProbedJvm::finish(Batch& batch) {
  constexpr int kMostNotes = 10;
  if (!table_) return;
  tell_news(batch);
  read_counts(batch);
  if (methods().empty() && (conditions_told_ & method_table::kSearched) != 0) {
    batch.notes.push_back(fmt::format("no method of JVM {} matched -e java:", raw(pid_)));
  }
  int notes = 0;
  for (const MethodTimes& method : methods()) {
    if (method.calls.count() == 0 || ++notes > kMostNotes) continue;
    std::string note = fmt::format(
        "{} in JVM {}: calls {}, median {}, p99 {}, with a probe that costs {}", method.name,
        raw(pid_), format_count(method.calls.count()),
        format_duration(method.calls.percentile(0.5)),
        format_duration(method.calls.percentile(0.99)), format_duration(method.probe_cost));
    for (const std::string& warning : method.warnings()) note += "; " + warning;
    batch.notes.push_back(std::move(note));
  }
}

std::span<const MethodTimes> ProbedJvm::methods() const {
  return table_ ? table_->methods() : std::span<const MethodTimes>{};
}

const MethodTimes* ProbedJvm::method_in(std::size_t slot) {
  if (table_ && slot >= methods().size()) table_->follow();
  return slot < methods().size() ? &methods()[slot] : nullptr;
}

Nanos ProbedJvm::on_our_clock(std::int64_t jvm_time) const {
  constexpr Nanos kFar = Nanos{1} << 61;
  return std::clamp<Nanos>(jvm_time, 0, kFar) - std::clamp(clock_offset_, -kFar, kFar);
}

}  // namespace jvmbpf
