#include <gmock/gmock.h>

#include <iostream>

#include "base/file.h"
#include "tests/e2e/full_run.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"
#include "userspace/record/event_plan.h"
#include "userspace/runtimes/hotspot/agent/agent_link.h"
#include "userspace/system/procfs.h"

namespace jvmbpf::test {
namespace {

const std::vector<EventRequest> kAgentEvents{{"alloc"},      {"live"},   {"lock", 0},
                                             {"exceptions"}, {"malloc"}, {"leaks"}};

void turn_agent_on_and_off(const Child& jvm, int release) {
  const AgentRequest request =
      must(EventPlan::of({.events = kAgentEvents})).agent_request({.release = release});
  AgentLink link{jvm.pid(), {.request = request}};
  jvm.wait_for(
      [&] {
        link.poll();
        return link.is_connected() || link.failure();
      },
      "its agent");
  ASSERT_NE(link.control(), nullptr) << link.failure()->text();
  EXPECT_EQ(link.control()->granted & request.wanted, request.wanted);
  EXPECT_EQ(link.control()->conditions & channel::kParksUnseen, 0U);
  jvm.wait_for_cpu(10 * kMillisecond);
}

void record_every_event(const Child& jvm) {
  Command arguments{"-p", jvm.pid_text(), "-e", "cpu", "-e", "wall", "-e", "io"};
  for (const EventRequest& event : kAgentEvents) arguments = arguments + Command{"-e", event.name};
  Recorder recorder{arguments};
  recorder.wait_for_agent();
  jvm.wait_for_cpu(kSecond / 4);
  recorder.stop();
  EXPECT_GT(recorder.stacks({"-e", "alloc"}).total(), 0);
}

double resident_mb(const Child& jvm) {
  const std::string status = must(read_file(proc_path(jvm.pid(), "status")));
  return static_cast<double>(number_after(status, "RssAnon:").value()) / 1024;
}

class StartAndStop : public JdkTest {};

// Loading BPF takes most of a recorder's start, so only the full run has one in every cycle.
TEST_P(StartAndStop, TwoHundredCyclesLeaveMemoryFlat) {
  REQUIRE_BPF();
  // One of C2's compilations can take more memory than the test allows, at any time.
  const Command steady = {"-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-XX:TieredStopAtLevel=1"};
  Child jvm = start_ready(java_workload(GetParam(), "unload,events", steady) + Command{"3600"});
  double settled = 0;
  for (int cycle = 0; cycle < 200 && !HasFatalFailure(); ++cycle) {
    if (is_full_run() || cycle == 0 || cycle == 199) {
      record_every_event(jvm);
    } else {
      turn_agent_on_and_off(jvm, GetParam().major);
    }
    if (cycle < 100) settled = std::max(settled, resident_mb(jvm));
  }
  const double growth = resident_mb(jvm) - settled;
  std::cout << settled << " MB in the first hundred cycles, and then " << growth << " more\n";
  EXPECT_LT(growth, 5);
  const Outcome outcome = finish(jvm);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "ready\n");
}

ON_ONE_JDK_BUT_IN_A_FULL_RUN(StartAndStop, 8);

}  // namespace
}  // namespace jvmbpf::test
