#include "tests/stress/stressed_jvm.h"

#include <fmt/core.h>

#include <csignal>
#include <stdexcept>
#include <utility>

#include "base/clock.h"
#include "tests/stress/sandbox.h"
#include "tests/support/workloads.h"

namespace jvmbpf::stress {
namespace {

using test::operator+;

Command stressed_command(const Configuration& configuration, bool as_nobody) {
  // Each JDK ignores the flags that it lacks.
  Command flags = configuration.flags + Command{"-Xmx96m",
                                                "-XX:SoftRefLRUPolicyMSPerMB=0",
                                                "-XX:-CreateCoredumpOnCrash",
                                                "-XX:+IgnoreUnrecognizedVMOptions",
                                                "-XX:+EnableDynamicAgentLoading",
                                                fmt::format("-Djava.io.tmpdir={}", kJvmFiles)};
  // Flight Recorder warns of what it can't do under some collectors.
  if (configuration.jdk.major >= 11) flags.emplace_back("-Xlog:jfr=error");
  if (configuration.jdk.major >= 24) flags.emplace_back("--enable-native-access=ALL-UNNAMED");
  return (as_nobody ? kAsNobody : Command{}) +
         test::java_main(configuration.jdk, "workloads.Stressed", flags, kWorkloads);
}

}  // namespace

StressedJvm::StressedJvm(const Configuration& configuration, bool as_nobody)
    : child_(test::start_ready(stressed_command(configuration, as_nobody))),
      expected_out_("ready\n"),
      expected_err_(child_.err()) {
  expected_out_.insert(0, child_.out(), 0, child_.out().find(expected_out_));
}

void StressedJvm::give_order(const std::string& order) {
  child_.send_line(order);
  expected_out_ += "done\n";
}

void StressedJvm::await_answers() {
  const Nanos deadline = now() + test::kPatience;
  child_.wait_for([&] { return child_.out().size() >= expected_out_.size() || now() > deadline; },
                  "its answer");
  const bool hangs = child_.out().size() < expected_out_.size();
  if (!hangs && child_.out() == expected_out_ && child_.err() == expected_err_) return;
  if (hangs) {  // A thread dump if it can still give one, and then a crash log.
    child_.signal(SIGQUIT);
    ::sleep(3);
    child_.signal(SIGILL);
  }
  ::sleep(3);  // It may be in the middle of a crash report.
  throw std::runtime_error(
      fmt::format("the JVM {}:\n{}{}", hangs ? "hangs" : "printed", child_.out(), child_.err()));
}

void StressedJvm::set_pace(Pace pace) {
  if (std::exchange(pace_, pace) != pace) give_order(pace == Pace::kWork ? "work" : "stroll");
}

void StressedJvm::toggle_flight_recorder() {
  give_order("jfr");
  has_flight_recorder_ = !has_flight_recorder_;
}

void StressedJvm::expect_progress() {
  give_order("check");
  pace_ = Pace::kRest;
  await_answers();
}

void StressedJvm::expect_unloading() {
  give_order("unloaded");
  await_answers();
}

void StressedJvm::begin_exit() { child_.send_line("exit"); }

void StressedJvm::expect_clean_exit() {
  const test::Outcome outcome = child_.wait();
  if (outcome.status == 0 && outcome.out == expected_out_ && outcome.err == expected_err_) return;
  throw std::runtime_error(
      fmt::format("the JVM ended with status {}:\n{}{}", outcome.status, outcome.out, outcome.err));
}

}  // namespace jvmbpf::stress
