#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "base/file.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"
#include "tests/support/workloads.h"
#include "userspace/runtimes/hotspot/agent/agent_link.h"

namespace jvmbpf::test {

// "on", or why it isn't.
inline std::string await_agent(AgentLink& link) {
  wait_until(
      [&] {
        link.poll();
        return link.is_connected() || link.failure();
      },
      "the agent");
  return link.failure() ? link.failure()->text() : "on";
}

// A JVM with a parked thread, which loads an agent in silence and uses no CPU.
inline Child start_idle_jvm(const Jdk& jdk, Command flags = {}, const Command& wrapper = {},
                            const std::string& directory = workloads_dir()) {
  if (jdk.major >= 21) flags.insert(flags.begin(), "-XX:+EnableDynamicAgentLoading");
  return start_ready(wrapper + java_main(jdk, "workloads.Waiting", flags, directory) +
                     Command{"parked"});
}

inline void expect_silent_exit(Child& jvm) {
  const std::string printed = jvm.out();
  const Outcome outcome = finish(jvm);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(printed, ::testing::StartsWith("ready\n"));
  EXPECT_THAT(printed + outcome.err, ::testing::Not(::testing::ContainsRegex("thread dump|WARN")));
}

// /proc/PID/task/TID of the thread with that name.
inline std::filesystem::path task_named(const Child& jvm, const std::string& name) {
  for (const auto& task : std::filesystem::directory_iterator{proc_path(jvm.pid(), "task")}) {
    const auto comm = read_file(task.path() / "comm");
    if (comm && *comm == name + "\n") return task;
  }
  throw std::runtime_error("no thread " + name);
}

// A wrapper command that runs a program with that C code in it.
inline Command preloading(const TempDir& folder, const std::string& code) {
  output_of({"cc", "-shared", "-fPIC", "-pthread", "-fno-builtin", folder.write("preload.c", code),
             "-o", folder / "preload.so"});
  return {"env", "LD_PRELOAD=" + folder / "preload.so"};
}

// A wrapper command for whose program `original` is `substitute`.
inline Command substituting(const std::string& original, const std::string& substitute) {
  return {"unshare",  "--mount", "sh", "-c", R"(mount --bind "$0" "$1" && shift && exec "$@")",
          substitute, original};
}

}  // namespace jvmbpf::test
