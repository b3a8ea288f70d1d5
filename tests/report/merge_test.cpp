// A merged file reports as its inputs do.
#include <gmock/gmock.h>

#include "base/file.h"
#include "tests/formats/shop_profile.h"
#include "tests/report/recorded.h"
#include "tests/support/recorder.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

class MergedFile : public ::testing::Test {
 protected:
  void merge(const Command& inputs) const {
    ASSERT_EQ(run_jvmbpf(Command{"merge", "-o", merged_} + inputs).status, 0);
  }
  static std::string text_of(const Command& inputs) {
    return run_jvmbpf(Command{"report"} + inputs).out;
  }

  ShopProfile shop_;
  std::string file_ = shop_.folder.write("shop.data", recording_of(shop_.profile));
  std::string merged_ = shop_.folder / "merged.data";
};

TEST_F(MergedFile, OfARangeLastsAsLongAsTheRange) {
  merge({file_ + "@1..3"});
  EXPECT_THAT(text_of({merged_}), HasSubstr("200 samples over 2.00 s (1.00 cores)"));
  EXPECT_EQ(text_of({merged_}), text_of({file_ + "@1..3"}));
  for (const std::string& input : {merged_, file_ + "@1..3"}) {
    EXPECT_EQ(facts_of(input).duration_s, 2);
    EXPECT_THAT(run_jvmbpf({"info", input}).out, HasSubstr(" for 2.00 s, "));
  }
}

TEST_F(MergedFile, KeepsAGapAndItsTimeLine) {
  shop_.profile.info.start_unix_time += 60 * kSecond;
  merge({shop_.folder.write("later.data", recording_of(shop_.profile)), file_});
  EXPECT_THAT(text_of({merged_}), HasSubstr("2,000 samples over 20.0 s"));
  EXPECT_THAT(run_jvmbpf({"info", merged_}).out, HasSubstr(" for 20.0 s within 70.0 s, "));
  EXPECT_EQ(facts_of(merged_ + "@8..63").duration_s, 5);
  merge({merged_ + "@8..-7"});
  EXPECT_EQ(facts_of(merged_).duration_s, 5);
}

TEST_F(MergedFile, OfARangeOutsideHoldsNoTime) {
  EXPECT_THAT(run_jvmbpf({"merge", file_ + "@30..60", "-o", merged_}).err,
              HasSubstr("nothing was recorded"));
  EXPECT_EQ(facts_of(merged_).duration_s, 0);
}

TEST_F(MergedFile, KeepsTheRecordingThatItReplaces) {
  const std::string before = must(read_file(file_));
  EXPECT_EQ(run_jvmbpf({"merge", file_ + "@-1..", "-o", file_}).status, 0);
  EXPECT_EQ(must(read_file(file_ + ".old")), before);
}

}  // namespace
}  // namespace jvmbpf::test
