// Python as it is built and started on real machines.
#include <absl/strings/str_split.h>

#include <filesystem>

#include "base/file.h"
#include "symbolizer/python/interpreter_file.h"
#include "tests/python/jobs.h"
#include "tests/support/must.h"
#include "tests/support/namespaces.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;
using PythonBuild = LiveTest;

#define REQUIRE_PYTHON(release) SKIP_UNLESS(!find_python(release).empty(), "needs Python " release)

Stacks record_through_c(const Command& python) {
  return record_job(python, {"through_c", calls_python_library()}).stacks();
}

std::string home_of(const std::string& program) {
  return std::filesystem::path{program}.parent_path().parent_path();
}

std::string build_embedder(const TempDir& directory, const Command& libraries) {
  output_of(Command{"cc", "-O2", "-o", directory / "embedder",
                    source_path("tests/workloads/native/embeds_python.c")} +
            libraries);
  return directory / "embedder";
}

std::string debians_archive() {
  return output_of(
      {kDebianPython, "-c",
       "import sysconfig as s; print(*s.get_config_vars('LIBPL', 'LIBRARY'), sep='/', end='')"});
}

// Its frames are placed by counting the evaluator's, whose cold part has no name then.
TEST_F(PythonBuild, StrippedOneThatTellsNoVersion) {
  REQUIRE_PYTHON("3.9");
  const TempDir directory;
  output_of({"strip", "-o", directory / "python", find_python("3.9")});
  const Command python{"env", "PYTHONHOME=" + home_of(find_python("3.9")), directory / "python"};
  expect_call_through_c(record_through_c(python));
  const Stacks all = record_job(python, {"rare_paths"}).stacks();
  EXPECT_SHARE(whole(all).with_chain({"jobs.rare_paths", "jobs.Rare.__*__", "jobs.burn"}), all, 95);
}

TEST_F(PythonBuild, SharedAndStripped) {
  const TempDir directory;
  const Command libraries = absl::StrSplit(output_of({"pkg-config", "--libs", "python3-embed"}),
                                           absl::ByAnyChar(" \n"), absl::SkipEmpty());
  const Stacks all = record_through_c({build_embedder(directory, libraries)});
  expect_call_through_c(all);
  EXPECT_SHARE(all.with_chain({"main", "run_scripts", "jobs.<module>"}), all, 99.9);
}

TEST_F(PythonBuild, LinkedIntoAProgramWhoseOwnFramesStay) {
  const TempDir directory;
  const Stacks all = record_through_c({build_embedder(
      directory, {"-no-pie", "-rdynamic", debians_archive(), "-lexpat", "-lz", "-lm"})});
  EXPECT_SHARE(
      all.complete().with_in_order({"main", "run_scripts", "jobs.<module>", "jobs.through_c",
                                    "invoke_callback", "jobs.called_back"}),
      all, 95);
  EXPECT_EQ(all.with("_PyEval_*").total(), 0);
}

TEST_F(PythonBuild, OneWhoseVersionTheLinkerDroppedIsNotTakenForAnOlderOne) {
  const TempDir directory;
  const std::string program = build_embedder(
      directory, {"-no-pie", "-Wl,--gc-sections", debians_archive(), "-lexpat", "-lz", "-lm"});
  const auto file =
      InterpreterFile::read(must(ElfFile::open(must(open_read_only(program)))), false);
  ASSERT_FALSE(file.value().release());
  EXPECT_THAT(file->release().error().text(), HasSubstr("does not tell its version"));
}

TEST_F(PythonBuild, UnknownReleaseGivesNativeFramesAndTheReason) {
  REQUIRE_PYTHON("3.8");
  const Recorder recorder = record_job({find_python("3.8")}, {"split"});
  const Stacks all = recorder.stacks();
  EXPECT_SHARE(all.complete().with("_PyEval_EvalFrameDefault*"), all, 99.9);
  EXPECT_EQ(all.with("jobs.*").total(), 0);
  EXPECT_THAT(recorder.facts().json, HasSubstr("jvmbpf knows the releases from 3.9 to 3.14"));
}

TEST_F(PythonBuild, InAContainerThatRanBeforeTheRecording) {
  SKIP_UNLESS(on_path("bwrap"), "needs bubblewrap");
  IN_OWN_NAMESPACES();
  const Child job =
      start_ready(boxed({}, python_job({kDebianPython}, {"threads"}, kBoxedWorkloads)));
  const Child asleep = start_ready(python_job({kDebianPython}, {"sleeps"}));
  asleep.wait_for_output("asleep");
  Recorder recorder{{"-a", "-F", "999", "-d", "1"}};
  recorder.wait();
  EXPECT_THROW((void)recorder.facts().process(asleep.pid()), std::exception);
  const Stacks python = recorder.stacks({"--by", "thread", "--where", "process=python"});
  EXPECT_SHARE(python.rooted_at("the hog with a long name").with("jobs.hog"), python, 90);
  EXPECT_EQ(python.with("[python]").total(), 0);
}

TEST_F(PythonBuild, TrampolinesOfPerfSupportHideNoCaller) {
  REQUIRE_PYTHON("3.12");
  REQUIRE_PYTHON("3.14");
  SKIP_UNLESS(on_path("bwrap"), "needs bubblewrap");
  for (const auto& [release, option] :
       {std::pair{"3.12", "perf"}, {"3.14", "perf"}, {"3.14", "perf_jit"}}) {
    SCOPED_TRACE(std::string{release} + " -X " + option);
    // Its map goes with the box.
    Recorder recorder{
        Command{"-F", "4999", "-d", "1.5", "--"} +
        boxed({}, python_job({find_python(release), "-X", option}, {"calls"}, kBoxedWorkloads))};
    recorder.child().wait();
    const Stacks all = recorder.stacks({"--from", "-0.7"});
    EXPECT_SHARE(whole(all), all, 99.9);
    for (const char* name : {"py::*", "[jit]"})
      EXPECT_EQ(all.with(name).total(), 0) << all.with(name);
  }
}

// As while the kernel moves their page, or has swapped it out.
TEST_F(PythonBuild, TrampolinesThatBpfCannotReadHideNoCallerEither) {
  REQUIRE_PYTHON("3.12");
  SKIP_UNLESS(on_path("bwrap"), "needs bubblewrap");
  Recorder recorder{
      Command{"-F", "499", "--"} +
      boxed({}, python_job({find_python("3.12"), "-X", "perf"}, {"hides_code"}, kBoxedWorkloads))};
  recorder.wait();
  const Stacks hidden = recorder.stacks().with("jobs.hides_code");
  EXPECT_SHARE(whole(hidden), hidden, 99);
}

TEST_F(PythonBuild, ItsOwnJitHidesNoPythonFrame) {
  REQUIRE_PYTHON("3.14");
  const Stacks all = record_job({"env", "PYTHON_JIT=1", find_python("3.14")}, {"calls"}).stacks();
  EXPECT_GT(all.with("[jit]").total(), 0);
  EXPECT_SHARE(all.with_chain(kJobRoot), all, 99.9);
}

TEST_F(PythonBuild, DeepStackIsWholeOrSaysThatItIsNot) {
  REQUIRE_PYTHON("3.10");
  for (const std::string& python : {std::string{kDebianPython}, find_python("3.10")}) {
    const Stacks deep = record_job({python}, {"deep", "200"}, kSecond / 2, "499")
                            .stacks({"--from", "0.2"})
                            .with("jobs.burn");
    EXPECT_SHARE(whole(deep).where([](const FoldedStack& stack) {
      return std::ranges::count(stack.frames, "jobs.descend") == 201;
    }),
                 deep, 95);
    const Stacks too_deep = record_job({python}, {"deep", "3000"}, kSecond / 2, "499")
                                .stacks({"--from", "0.2"})
                                .with("jobs.burn");
    EXPECT_SHARE(too_deep.with("[cut: too deep]").with_chain({"jobs.descend", "jobs.burn"}),
                 too_deep, 95);
  }
}

TEST_F(PythonBuild, AGreenletHasNoCallersOfAnother) {
  const Stacks all = record_job({kDebianPython}, {"greenlets"}).stacks();
  EXPECT_SHARE(all.complete().with_chain({"python3", "[greenlet]"}).with("jobs.in_greenlet"), all,
               95);
  EXPECT_EQ(all.with("jobs.in_greenlet").with("[python]").total(), 0);
}

// One evaluator more than there are frames also fits one that has yet to take up its frame.
TEST_F(PythonBuild, AGreenletThatTheScriptItselfStartedIsCountedRightly) {
  REQUIRE_PYTHON("3.10");
  const Child job = start_ready({find_python("3.10"), "-uc", R"(import greenlet
def inner():
  print("ready")
  while True: pass
def outer(): inner()
greenlet.greenlet(outer).switch())"});
  const Stacks all = record_cpu_time(job, kSecond / 2).stacks();
  EXPECT_SHARE(all.complete().with_chain({"python3", "[greenlet]"}).with("*.inner"), all, 95);
}

TEST_F(PythonBuild, FramesThatWereNotReadLeaveAMark) {
  const Stacks inner = record_job({kDebianPython}, {"subinterpreter"}).stacks().with("jobs.enter");
  EXPECT_SHARE(inner.with_in_order({"jobs.enter", "[python]"}), inner, 95);
}

TEST_F(PythonBuild, FramesThatCannotBeCountedAreNotPlaced) {
  REQUIRE_PYTHON("3.10");
  const Stacks inner =
      record_job({find_python("3.10")}, {"subinterpreter"}).stacks().with("interp_run_string*");
  EXPECT_GT(inner.total(), 0);
  EXPECT_EQ(inner.with_in_order({"interp_run_string*", "jobs.enter"}).total(), 0) << inner;
}

TEST_F(PythonBuild, CodeInGlobalsThatComeAndGoIsNamedByItsFile) {
  REQUIRE_PYTHON("3.10");
  const Stacks burning = record_job({find_python("3.10")}, {"contexts"}).stacks().with("jobs.burn");
  EXPECT_SHARE(burning.with_chain({"jobs.contexts", "rule.shared", "jobs.burn"}), burning, 100);
}

TEST_F(PythonBuild, AForkedChildHasItsFramesFromItsFirstSample) {
  Recorder recorder{Command{"-d", "2", "--"} + python_job({kDebianPython}, {"forks"})};
  recorder.child().wait();
  const Stacks all = recorder.stacks({"--from", "0.5"});
  EXPECT_SHARE(all.with("jobs.forks"), all, 90);
}

TEST_F(PythonBuild, AQuietOneKeepsItsFramesWhenTheKernelSideHasRunOutOfRoom) {
  Recorder recorder{Command{"-e", "syscalls:sys_enter_getppid", "--"} +
                    python_job({kDebianPython}, {"crowded"})};
  recorder.wait();
  EXPECT_EQ(whole(recorder.stacks()).with_chain({"jobs.crowded", "jobs.ask_parent"}).total(), 2);
}

TEST_F(PythonBuild, AJvmThatItLoadsHasItsFramesToo) {
  const Command job{"java", default_jdk().home + "/lib/server/libjvm.so"};
  Recorder recorder{Command{"-F", "999", "-d", "2", "--"} + python_job({kDebianPython}, job)};
  recorder.child().wait();
  const Stacks in_java = recorder.stacks({"--from", "-0.5"}).with("java.util.UUID.randomUUID");
  EXPECT_SHARE(whole(in_java).with_in_order({"jobs.java", "ffi_call", "java.util.UUID.randomUUID"}),
               in_java, 99);
}

}  // namespace
}  // namespace jvmbpf::test
