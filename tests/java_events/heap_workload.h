#pragma once

#include <unistd.h>

#include <sstream>
#include <string>

#include "tests/java_events/first_sample.h"
#include "tests/support/recorder.h"
#include "tests/support/workloads.h"
#include "userspace/formats/input.h"

namespace jvmbpf::test {

inline Command heap_workload(const Jdk& jdk, const Command& flags) {
  return java_main(
      jdk, "workloads.Heap",
      Command{"-XX:+IgnoreUnrecognizedVMOptions", "-XX:+EnableDynamicAgentLoading"} + flags);
}

// Returns the numbers of its answer.
inline std::istringstream ask_heap(const Child& jvm, const std::string& order) {
  return std::istringstream{jvm.ask(order).substr(std::string_view{"done"}.size())};
}

// Returns once the recording has a sample, so its probes are in.
inline Recorder record_heap(const Child& jvm, const Command& events) {
  Recorder recorder{Command{"-p", jvm.pid_text()} + events};
  recorder.wait_for_agent();
  touch_until_sampled(jvm, recorder);
  return recorder;
}

// The weight of `event` under a method of the workload.
inline double weight_under(const Recorder& recorder, const std::string& event,
                           const std::string& method) {
  const std::string folded =
      output_of({jvmbpf_program(), "report", recorder.file(), "-f", "folded", "-e", event});
  return static_cast<double>(Stacks::parse(folded).with("workloads.Heap." + method).total());
}

}  // namespace jvmbpf::test
