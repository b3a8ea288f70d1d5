#pragma once

#include <nlohmann/json.hpp>

#include "tests/support/recorder.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {

inline Command resident_workload(const Jdk& jdk, const Command& flags = {}) {
  return java_main(jdk, "workloads.Resident",
                   Command{"-XX:MaxDirectMemorySize=2g", "-XX:MetaspaceSize=1g"} + flags);
}

// Gives the answer, once it is done.
inline std::string plant(const Child& jvm, const std::string& order, int megabytes) {
  return jvm.ask(order + " " + std::to_string(megabytes));
}

inline nlohmann::json ledger_of(const Child& process, const Command& options = {}) {
  return nlohmann::json::parse(
             output_of(Command{jvmbpf_program(), "memory", "--json", "-p", process.pid_text()} +
                       options))
      .at("processes")
      .at(0);
}

inline double megabytes_of(const nlohmann::json& ledger, const std::string& owner) {
  return ledger.at("owners").value(owner, 0.0) / (1 << 20);
}

}  // namespace jvmbpf::test
