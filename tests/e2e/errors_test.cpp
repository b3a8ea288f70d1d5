#include <algorithm>

#include "base/file.h"
#include "tests/e2e/live.h"
#include "tests/support/must.h"
#include "tests/support/namespaces.h"

namespace jvmbpf::test {
namespace {

void expect_one_line_failure(const Outcome& outcome, const std::string& cause) {
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(std::count(outcome.err.begin(), outcome.err.end(), '\n'), 1) << outcome;
  EXPECT_THAT(outcome.err, ::testing::HasSubstr(cause));
}

class FailedRecord : public LiveTest {
 protected:
  void expect_refusal(const Command& target, const std::string& cause) {
    const std::string earlier = directory_.write("earlier.data", "an earlier recording");
    expect_one_line_failure(run_jvmbpf(Command{"record", "-d", "1", "-o", earlier} + target),
                            cause);
    EXPECT_EQ(must(read_file(earlier)), "an earlier recording");
    EXPECT_EQ(output_of({"ls", "-A", directory_.path()}), "earlier.data\n");
  }

  // Covers the directory with a file system of that size, for as long as the result lives.
  auto mount_small_disk(const std::string& size) {
    output_of({"mount", "-t", "tmpfs", "-o", "size=" + size, "small", directory_.path()});
    const auto unmount = [](const TempDir* mounted) { run({"umount", "-l", mounted->path()}); };
    return std::unique_ptr<const TempDir, decltype(unmount)>{&directory_};
  }

  TempDir directory_;
};

// No pid can be above 2^22.
TEST_F(FailedRecord, MissingPid) { expect_refusal({"-p", "4194305"}, "4194305"); }

TEST_F(FailedRecord, UnknownName) { expect_refusal({"-p", "no.such.Main"}, "no.such.Main"); }

TEST_F(FailedRecord, UnknownCgroup) { expect_refusal({"--cgroup", "/no/such"}, "/no/such"); }

TEST_F(FailedRecord, MissingCommand) {
  expect_refusal({"--", "no-such-program"}, "no-such-program");
}

TEST_F(FailedRecord, UnwritableOutput) {
  for (const std::string& file : {directory_ / "absent/out.data", std::string{"/proc/out.data"}}) {
    expect_one_line_failure(run_jvmbpf({"record", "-o", file, "--", "echo", "ran"}), file);
  }
}

TEST_F(FailedRecord, DiskIsFullFromTheStart) {
  IN_OWN_NAMESPACES();
  const auto disk = mount_small_disk("4k");
  expect_refusal({"-a"}, "No space left");
}

TEST_F(FailedRecord, DiskFillsUpAndWhatWasWrittenOpens) {
  IN_OWN_NAMESPACES();
  const auto disk = mount_small_disk("256k");
  const std::string file = directory_ / "out.data";
  const Child program = start_ready(native_workload("spin"));
  Child recorder{{jvmbpf_program(), "record", "-p", program.pid_text(), "-F", "4999", "-o", file}};
  recorder.wait_for(
      [&] {
        return run_jvmbpf({"report", file, "-f", "folded"}).out.find("leaf") != std::string::npos;
      },
      "its first samples");
  run({"cp", "/dev/zero", directory_ / "filler"});

  Outcome outcome = recorder.wait();
  outcome.err.erase(0, outcome.err.rfind('\n', outcome.err.size() - 2) + 1);  // Drops the progress.
  expect_one_line_failure(outcome, "No space left");
  EXPECT_GT(stacks_of(file).with_chain(kSpinChain).total(), 0);
}

TEST_F(FailedRecord, WithoutRootItSaysSo) {
  output_of({"cp", jvmbpf_program(), directory_.path()});
  output_of({"chmod", "777", directory_.path()});
  expect_one_line_failure(
      run({"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", directory_ / "jvmbpf",
           "record", "-o", directory_ / "out.data", "true"}),
      "sudo");
}

TEST(FailedReport, FileIsNotARecording) {
  const TempDir directory;
  for (const std::string& file : {directory.write("notes.data", "Dear diary,\nnothing today.\n"),
                                  workloads_dir() + "/native_workload", directory / "absent"}) {
    for (const char* command : {"report", "info"}) {
      expect_one_line_failure(run_jvmbpf({command, file}), file);
    }
  }
}

TEST(WrongCall, HasStatusTwo) {
  for (const Command& call : std::vector<Command>{{"record"},
                                                  {"record", "-p", "4194305", "-d", "soon"},
                                                  {"record", "-p", "4194305", "-F", "0"},
                                                  {"record", "-p", "4194305", "--java", "maybe"},
                                                  {"no-such-command"}}) {
    const Outcome outcome = run_jvmbpf(call);
    EXPECT_EQ(outcome.status, 2) << call.back() << ": " << outcome;
    EXPECT_NE(outcome.err, "");
  }
}

using SecondRecord = LiveTest;

TEST_F(SecondRecord, KeepsTheEarlierFileAsOld) {
  const TempDir directory;
  const std::string file = directory.write("out.data", "an earlier recording");
  output_of(Command{jvmbpf_program(), "record", "-o", file, "--"} + native_workload("spin", 0.2));
  EXPECT_EQ(must(read_file(file + ".old")), "an earlier recording");
  EXPECT_GT(stacks_of(file).with_chain(kSpinChain).total(), 0);
}

TEST_F(SecondRecord, IsRefusedWhileTheFirstWritesAndRunsNoCommand) {
  const Child program = start_ready(native_workload("spin"));
  Recorder first{{"-p", program.pid_text()}};
  const std::string mark = first.file() + ".ran";
  const Outcome second = run_jvmbpf({"record", "-o", first.file(), "--", "touch", mark});
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, testing::HasSubstr("another jvmbpf is writing " + first.file()));
  EXPECT_FALSE(exists(mark));
  EXPECT_FALSE(exists(first.file() + ".old"));
  program.wait_for_cpu(200 * kMillisecond);
  first.stop();
  EXPECT_GT(first.stacks().with_chain(kSpinChain).total(), 0);
}

}  // namespace
}  // namespace jvmbpf::test
