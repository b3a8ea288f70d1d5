// Inputs and calls that are a little off get a clear answer, and cost nothing.
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/formats/shop_profile.h"
#include "tests/report/recorded.h"
#include "tests/support/paths.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "userspace/views/summary.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

class Slip : public ::testing::Test {
 protected:
  ShopProfile shop_;
  std::string bytes_ = recording_of(shop_.profile);
  std::string file_ = shop_.folder.write("shop.data", bytes_);
};

TEST_F(Slip, ARecordingCutBeforeItsFirstChunkOpensInEveryFormat) {
  const std::string cut = shop_.folder.write("cut.data", bytes_.substr(0, 40));
  for (const Format& format : report_formats()) {
    const Outcome outcome =
        run_jvmbpf({"report", cut, "-f", std::string{format.name}, "-o", shop_.folder / "out"});
    EXPECT_EQ(outcome.status, 0) << format.name;
    EXPECT_THAT(outcome.err, HasSubstr("warning"));
  }
}

TEST_F(Slip, AReportIsNotWrittenOverARecording) {
  for (const Command& call : {Command{"report", file_}, Command{"diff", file_, file_}}) {
    EXPECT_EQ(run_jvmbpf(call + Command{"-o", file_}).status, 2);
    EXPECT_EQ(must(read_file(file_)), bytes_);
  }
}

TEST_F(Slip, AnEmptyValueIsNotTakenForNoOption) {
  for (const Command& call : {Command{"record", "--cgroup", "", "--", "true"},
                              Command{"report", file_, "--include", ""}}) {
    const Outcome outcome = run_jvmbpf(call);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("its value is empty"));
  }
}

TEST_F(Slip, AFullStandardOutputIsAFailure) {
  for (const Command& call : {Command{"list"}, Command{"agent", "--dir", shop_.folder / "agent"}}) {
    const Outcome outcome =
        run(Command{"sh", "-c", R"("$0" "$@" >/dev/full)", jvmbpf_program()} + call);
    EXPECT_EQ(outcome.status, 1) << outcome;
  }
}

TEST_F(Slip, DiffRefusesARangeOutsideTheRecording) {
  const Outcome outcome = run_jvmbpf({"diff", file_, file_ + "@30..60"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("nothing was recorded in the time range of AFTER"));
}

TEST_F(Slip, DiffComparesFoldedStacksInTheUnitOfTheirEvent) {
  for (const char* event : {"cpu", "alloc"}) {
    const std::string folded = shop_.folder / "before.folded";
    output_of({jvmbpf_program(), "report", file_, "-e", event, "--by", "none", "-o", folded});
    EXPECT_THAT(output_of({jvmbpf_program(), "diff", folded, file_, "-e", event}),
                HasSubstr("No function's change is beyond noise."))
        << event;
  }
}

TEST_F(Slip, APictureIsRefused) {
  const Command output{"-o", shop_.folder / "flame.PNG"};
  for (const Command& call :
       {Command{"report", file_} + output, Command{"diff", file_, file_} + output,
        Command{"merge", file_} + output, Command{"record"} + output + Command{"--", "true"}}) {
    const Outcome outcome = run_jvmbpf(call);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(".svg or .html"));
    EXPECT_FALSE(exists(output[1]));
  }
}

TEST_F(Slip, AnEmptyReportNamesTheCause) {
  shop_.profile.events.push_back({"io", "ns"});
  const std::string file = shop_.folder.write("io.data", recording_of(shop_.profile));
  const std::pair<Command, std::string> cases[] = {
      {{"-e", "io"}, "The input has no io samples."},
      {{"--from", "30"}, "Nothing was recorded in that time range. The input spans 10.0 s"},
      {{"--include", "cart", "--to", "5"}, "No cpu sample passes --include and --to."}};
  for (const auto& [view, cause] : cases) {
    const Command call = Command{"report", file} + view;
    const Outcome text = run_jvmbpf(call);
    EXPECT_THAT(text.out, HasSubstr(cause));
    EXPECT_EQ(text.err, "");
    for (const char* format : {"html", "svg", "folded"}) {
      const Outcome outcome = run_jvmbpf(call + Command{"-f", format});
      EXPECT_EQ(outcome.status, 0);
      EXPECT_THAT(outcome.err, HasSubstr(cause)) << format;
    }
  }
}

TEST_F(Slip, TheOtherEventsAreNamed) {
  const std::string others =
      "Other events: alloc (8 samples), lock (2 samples), wall (200 samples).";
  EXPECT_THAT(run_jvmbpf({"report", file_}).out, HasSubstr(others));
  EXPECT_THAT(must(write_to_string([&](Output& out) { return write_summary(shop_.profile, out); })),
              HasSubstr(others));
}

TEST_F(Slip, AWrongCallGetsTheNextStep) {
  const std::pair<Command, std::string> cases[] = {
      {{"record", "-e", "cpu,alloc", "--", "true"}, "as in -e cpu -e alloc"},
      {{"record", "-e", "cpu,sched:sched_switch", "--", "true"}, "as in -e cpu -e alloc"},
      {{"threads"}, "--cgroup PATH or --container NAME"},
      {{"report", file_, "--from", "3pm"}, "a clock time (15:00"}};
  for (const auto& [call, step] : cases) {
    const Outcome outcome = run_jvmbpf(call);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(step));
  }
}

TEST_F(Slip, AProcessIdIsNoCommand) {
  REQUIRE_BPF();
  EXPECT_THAT(run_jvmbpf({"record", "-o", shop_.folder / "out", "4", "-d", "1"}).err,
              HasSubstr("write -p 4"));
}

TEST_F(Slip, ARefusedPathSuggestsSudo) {
  const std::string closed = shop_.folder / "closed";
  ASSERT_EQ(::mkdir(closed.c_str(), 0), 0);
  ASSERT_EQ(::chmod(file_.c_str(), 0), 0);
  const Command program =
      (::geteuid() == 0 ? Command{"setpriv", "--bounding-set=-all"} : Command{}) +
      Command{jvmbpf_program()};
  for (const Command& call :
       {Command{"report", file_}, Command{"report", closed}, Command{"agent", "--dir", closed},
        Command{"agent", "--dir", closed + "/new"}}) {
    const Outcome outcome = run(program + call);
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("run it with sudo"));
  }
  ::rmdir(closed.c_str());
}

TEST_F(Slip, DiffCountsWallTimeInThreads) {
  EXPECT_THAT(output_of({jvmbpf_program(), "diff", file_, file_, "-e", "wall"}),
              HasSubstr("0.200 threads"));
}

}  // namespace
}  // namespace jvmbpf::test
