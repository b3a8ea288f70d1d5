// tools/stress at its shortest, and a proof that it can fail.
#include <gmock/gmock.h>

#include "tests/support/jdk.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

Outcome run_stress(const Command& options) {
  return Child{Command{build_path("tests/stress/stress")} + options}.wait(4 * kPatience);
}

// This seed has few events, but a kill during an attach, two recorders and Flight Recorder.
TEST(Stress, AShortRunHarmsNoJdkAndLeavesNothing) {
  REQUIRE_BPF();
  SKIP_UNLESS(on_path("bwrap"), "needs bubblewrap");
  const Outcome outcome = run_stress({"--cycles", "10", "--per-jvm", "2", "--seed", "1940"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("0 of 5 JVMs failed"));
  EXPECT_THAT(outcome.out, ::testing::ContainsRegex("[1-9][0-9]* cycles with the agent on"));
}

TEST(Stress, FailsARecorderThatDisturbsTheJvm) {
  REQUIRE_ROOT();
  SKIP_UNLESS(on_path("bwrap"), "needs bubblewrap");
  const TempDir folder;
  const std::string recorder = folder.write("recorder", R"(#!/bin/sh
    jvm=$(grep -lx java /proc/*/comm | cut -d/ -f3)
    echo unasked >>/proc/$jvm/fd/1)");
  output_of({"chmod", "+x", recorder});
  const std::string only = "jdk" + std::to_string(default_jdk().major) + "/Serial";
  // This seed's one recorder gets no signal until it has a file, so the script always ends.
  const Outcome outcome =
      run_stress({"--cycles", "1", "--seed", "2", "--only", only, "--program", recorder});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, ::testing::ContainsRegex("FAILED.*the JVM.*unasked"));
}

}  // namespace
}  // namespace jvmbpf::test
