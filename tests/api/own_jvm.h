#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/file.h"
#include "tests/e2e/full_run.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {

// `command` as a user with no privileges.
inline Command unprivileged(const Command& command) {
  if (::geteuid() != 0) return command;
  return Command{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                 "--pdeathsig=KILL"} +
         command;
}

// What `jvmbpf agent --dir` writes, and the workloads, where any user can use them.
class Kit {
 public:
  Kit() {
    output_of({jvmbpf_program(), "agent", "--dir", directory_.path()});
    output_of(
        {"cp", "-r", workloads_dir() + "/.", build_path("tests/api/classes"), directory_.path()});
    output_of({"chmod", "-R", "a+rX,a+w", directory_.path()});
  }

  [[nodiscard]] std::string operator/(std::string_view name) const { return directory_ / name; }
  [[nodiscard]] const std::string& path() const { return directory_.path(); }
  [[nodiscard]] std::string file() const { return directory_ / "out.data"; }
  [[nodiscard]] std::string agent(const std::string& options) const {
    return "-agentpath:" + directory_ / "libjvmbpf-agent.so" + "=" + options;
  }

  // Runs Profiled.java. Timers sample at most at the kernel's tick rate, so a short run needs long
  // blocks of one method to be exact.
  [[nodiscard]] Command profiled(const Jdk& jdk, const std::string& mode, double seconds,
                                 const Command& flags = {}) const {
    return Command{jdk.java()} + flags +
           Command{"-cp",
                   directory_ / "classes" + ":" + directory_ / "jvmbpf.jar",
                   "workloads.Profiled",
                   mode,
                   std::to_string(seconds),
                   is_full_run() ? "1" : "100"};
  }
  [[nodiscard]] Command record(const Command& arguments) const {
    return unprivileged(Command{directory_ / "jvmbpf", "record", "-F", "250", "-o", file()} +
                        arguments);
  }
  // Returns once sampling has begun.
  [[nodiscard]] Child start_recording(const Child& jvm) const {
    Child recorder{record({"-p", jvm.pid_text()})};
    recorder.wait_for([&] { return exists(file()); }, "sampling");
    return recorder;
  }
  // By CPU time, since one sample can stand for several periods.
  [[nodiscard]] Stacks stacks(const Command& view = {}) const {
    return Stacks::parse(
        output_of(Command{jvmbpf_program(), "report", "-f", "folded", file()} + view));
  }

 private:
  TempDir directory_;
};

inline void expect_spans_select_their_work(const Stacks& during, const Stacks& all) {
  const Stacks ten = all.with("workloads.Profiled.split").with("workloads.Split.ten");
  EXPECT_SHARE(during.with("workloads.Profiled.tenth"), during, 90);
  EXPECT_SHARE(during.with("workloads.Split.ten"), ten, 90);
}

}  // namespace jvmbpf::test
