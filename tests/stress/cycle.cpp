#include "tests/stress/cycle.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <functional>
#include <list>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/clock.h"
#include "tests/stress/leftovers.h"
#include "tests/stress/sandbox.h"
#include "tests/support/agent_view.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::stress {
namespace {

using test::operator+;

constexpr Nanos kWaitForTidying = 60 * kSecond;

Command record_command(const RecorderPlan& plan, const std::string& file, const test::Child& jvm) {
  return (plan.without_root ? kAsNobody : Command{}) + Command{kProgram, "record", "-o", file} +
         (plan.whole_namespace ? Command{"-a"} : Command{"-p", jvm.pid_text()}) + plan.arguments;
}

// A recorder on its way to the signal that ends it.
class DoomedRecorder {
 public:
  DoomedRecorder(const RecorderPlan& plan, std::string file, const test::Child& jvm)
      : plan_(plan), file_(std::move(file)), child_(record_command(plan, file_, jvm)) {}

  [[nodiscard]] bool running() const { return child_.running(); }

  [[nodiscard]] Pace wanted_pace() const {
    if (!is_sampling_) return Pace::kRest;
    return due_ && !signalled_ ? Pace::kWork : Pace::kStroll;
  }

  bool is_due(bool awaits_agent, const test::Child& jvm) {
    is_sampling_ = is_sampling_ || test::exists(file_);
    if (signalled_ || !jvm.running()) return !signalled_;
    const bool while_recording = plan_.moment == Moment::kRecording;
    const Nanos time = while_recording ? jvm.cpu_time() : now();
    const bool has_begun =
        plan_.moment == Moment::kLoading ||
        (is_sampling_ && (!while_recording || !awaits_agent || !plan_.needs_agent));
    if (!due_ && has_begun) due_ = time + plan_.delay;
    return due_ && time >= *due_;
  }

  // Stopped, it makes no object between the look at them and the signal.
  void end(BpfObjects& objects) {
    if (plan_.signal == SIGKILL || plan_.frozen != 0) child_.signal(SIGSTOP);
    objects.note_those_of(child_.pid());
    ::usleep(static_cast<useconds_t>(plan_.frozen / 1000));
    child_.signal(plan_.signal);
    child_.signal(SIGCONT);
    signalled_ = true;
  }

  // A recorder may refuse to go on when another has the agent, or when its JVM is gone.
  void check_and_count(bool may_fail, Tally& tally) {
    const test::Outcome outcome = child_.wait();
    const bool by_signal =
        outcome.status == 128 + plan_.signal && (plan_.signal == SIGKILL || !is_sampling_);
    if (outcome.status != 0 && !by_signal && !(may_fail && outcome.status == 1)) {
      throw std::runtime_error(
          fmt::format("a recorder ended with status {}:\n{}", outcome.status, outcome.err));
    }
    ++tally[outcome.status == 0 ? "recorders stopped"
            : by_signal         ? "recorders killed"
                                : "recorders that declined"];
    if (!test::exists(file_)) return;
    const auto facts = nlohmann::json::parse(test::output_of({kProgram, "info", file_, "--json"}));
    for (const auto& [event, figures] : facts.at("events").items()) {
      tally["samples of " + event] += figures.at("samples").get<std::int64_t>();
    }
    std::filesystem::remove(file_);
  }

 private:
  const RecorderPlan& plan_;
  std::string file_;
  test::Child child_;
  std::optional<Nanos> due_;
  bool is_sampling_ = false;
  bool signalled_ = false;
};

void await_tidying(const std::function<Command()>& list_what_is_left) {
  for (const Nanos deadline = now() + kWaitForTidying;; ::usleep(30'000)) {
    const Command left = list_what_is_left();
    if (left.empty()) return;
    if (now() > deadline) {
      throw std::runtime_error(fmt::format("left behind: {}", fmt::join(left, ", ")));
    }
  }
}

bool is_attaching(Pid jvm) {
  return std::ranges::any_of(processes_left(jvm), [](const std::string& process) {
    return process.find("jvmbpf-attach") != std::string::npos;
  });
}

void run_recorders(const CyclePlan& plan, StressedJvm& jvm, BpfObjects& objects, Tally& tally) {
  std::list<DoomedRecorder> recorders;
  for (const RecorderPlan& recorder : plan.recorders) {
    recorders.emplace_back(recorder, fmt::format("{}/{}.data", kRecordings, recorders.size()),
                           jvm.process());
  }
  if (plan.toggles_flight_recorder) jvm.toggle_flight_recorder();
  const Pid pid = jvm.process().pid();
  bool agent_was_on = false;
  bool one_has_ended = false;
  bool exit_is_due = plan.jvm_exits_first;
  const Nanos deadline = now() + 2 * test::kPatience;
  for (; std::ranges::any_of(recorders, &DoomedRecorder::running); ::usleep(25'000)) {
    if (now() > deadline) throw std::runtime_error("a recorder hangs, or never gets the agent");
    Pace pace = Pace::kRest;
    for (const DoomedRecorder& recorder : recorders) pace = std::max(pace, recorder.wanted_pace());
    if (pace != Pace::kRest && jvm.process().running()) {
      jvm.set_pace(pace);
      agent_was_on = agent_was_on || test::view_channel(pid).state == channel::State::kOn;
    }
    for (DoomedRecorder& recorder : recorders) {
      // One that has ended may have had the agent when the other asked for it.
      if (!recorder.is_due(!agent_was_on && !one_has_ended, jvm.process())) continue;
      one_has_ended = true;
      if (std::exchange(exit_is_due, false)) {
        jvm.begin_exit();
        jvm.expect_clean_exit();
      }
      tally["signals during an attach"] += is_attaching(pid);
      recorder.end(objects);
    }
  }
  // The JVM works on while the agent takes its hooks and probes out.
  if (jvm.process().running() || !plan.jvm_exits_first) {
    await_tidying([&] { return left_in_jvm(pid); });
    jvm.expect_progress();
  }
  for (DoomedRecorder& recorder : recorders) {
    recorder.check_and_count(recorders.size() > 1 || plan.jvm_exits_first, tally);
  }
  tally["cycles with the agent on"] += agent_was_on;
}

}  // namespace

void run_cycle(const CyclePlan& plan, StressedJvm& jvm, Tally& tally) {
  BpfObjects objects;
  run_recorders(plan, jvm, objects, tally);
  const Pid pid = jvm.process().pid();
  await_tidying([&] { return processes_left(pid) + files_left() + objects.left(); });
  await_tidying([&] { return left_in_jvm(pid); });  // An attach may have ended only now.
  tally["BPF objects seen to go"] += static_cast<std::int64_t>(objects.seen());
  tally["cycles with two recorders"] += plan.recorders.size() > 1;
  tally["cycles with Flight Recorder"] += jvm.has_flight_recorder();
  tally["cycles in which the JVM exited"] += !jvm.process().running();
}

}  // namespace jvmbpf::stress
