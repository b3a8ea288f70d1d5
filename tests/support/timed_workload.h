#pragma once

#include "tests/support/workloads.h"

namespace jvmbpf::test {

// Gives `workloads.Timed` an order, and returns its line of answer.
inline std::string ask_timed(const Child& jvm, const std::string& order, int count = 0) {
  return jvm.ask(order + " " + std::to_string(count));
}

inline void wait_for_message(const Child& recorder, const std::string& text) {
  recorder.wait_for([&] { return recorder.err().find(text) != std::string::npos; }, text);
}

// Returns once `trace` has said `awaited`.
inline Child start_trace(const Child& jvm, const Command& arguments,
                         const std::string& awaited = "probes are in") {
  Child trace{Command{jvmbpf_program(), "trace", "-p", jvm.pid_text(), "--allow-deopt"} +
              arguments};
  wait_for_message(trace, awaited);
  return trace;
}

}  // namespace jvmbpf::test
