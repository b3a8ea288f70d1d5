// Inputs and calls that are a little off get a clear answer, and cost nothing.
#include <gmock/gmock.h>

#include "base/file.h"
#include "tests/formats/shop_profile.h"
#include "tests/report/recorded.h"
#include "tests/support/paths.h"
#include "tests/support/recorder.h"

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
                HasSubstr("No change is beyond sampling noise."))
        << event;
  }
}

TEST_F(Slip, DiffCountsWallTimeInThreads) {
  EXPECT_THAT(output_of({jvmbpf_program(), "diff", file_, file_, "-e", "wall"}),
              HasSubstr("0.200 threads"));
}

}  // namespace
}  // namespace jvmbpf::test
