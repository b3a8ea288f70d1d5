// released/ has recordings of format 1 with every event, made by jvmbpf 0.1.0, and the folded
// stacks that it printed for them. Those are never made again or changed.

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <set>

#include "base/file.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/recorder.h"
#include "userspace/formats/input.h"

namespace jvmbpf::test {
namespace {

std::string released(const std::string& name) {
  return source_path("tests/report/released/" + name);
}

// In released/, so that no path shows. Standard error comes too.
std::string printed_by(const std::string& call) {
  const Outcome outcome =
      run({"sh", "-c", R"(cd "$1" && TZ=UTC exec "$0" )" + call, jvmbpf_program(), released("")});
  EXPECT_EQ(outcome.status, 0) << call << outcome;
  return outcome.out + outcome.err;
}

// A transcript is calls, each as "$ jvmbpf ARGUMENTS" and what it prints.
std::string run_again(const std::string& transcript) {
  const std::string prompt = "$ jvmbpf ";
  std::string again;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(transcript, '\n'))) {
    if (line.starts_with(prompt)) again += line + "\n" + printed_by(line.substr(prompt.size()));
  }
  return again;
}

class Released : public testing::TestWithParam<std::string> {};

TEST_P(Released, GivesTheFoldedStacksThatItGaveThen) {
  const std::string then = output_of({"gzip", "-dc", released(GetParam() + ".folded.gz")});
  const Profile profile = must(load_profile({released(GetParam() + ".recording")}));
  EXPECT_EQ(profile.format_version, 1U);
  for (std::size_t id = 0; id < profile.events.size(); ++id) {
    EXPECT_THAT(then, testing::HasSubstr("-e '" + profile.events[id].name + "'"));
    EXPECT_GT(std::ranges::count(profile.samples, static_cast<EventId>(id), &Sample::event), 0)
        << profile.events[id].name;
  }
  EXPECT_EQ(run_again(then), then);
}

// A review sees what users will. To accept a change, run this with JVMBPF_UPDATE_SNAPSHOTS=1.
TEST_P(Released, GivesTheTextOfItsSnapshot) {
  const std::string path = released(GetParam() + ".snapshot");
  const std::string kept = must(read_file(path));
  const std::string now = run_again(kept);
  ASSERT_FALSE(now.empty());
  if (std::getenv("JVMBPF_UPDATE_SNAPSHOTS") != nullptr) write_file(path, now);
  EXPECT_EQ(now, kept);
}

INSTANTIATE_TEST_SUITE_P(Format1, Released, testing::Values("java", "native", "kprobe"),
                         [](const auto& info) { return info.param; });

// A lock wait or a call had the time of its end.
TEST(Format1, IntervalsLieWhereTheirSpansDo) {
  const Profile profile = must(load_profile({released("java.recording")}));
  std::set<Quantity> seen;
  for (const Sample& sample : profile.samples) {
    const Quantity quantity = profile.events[raw(sample.event)].quantity;
    if (quantity != Quantity::kLockWaitTime && quantity != Quantity::kCallTime) continue;
    seen.insert(quantity);
    EXPECT_TRUE(std::ranges::any_of(profile.spans, [&](const Span& span) {
      return span.thread == sample.thread && span.duration == sample.duration &&
             std::abs(span.start - sample.time) < kMicrosecond;
    })) << sample.time;
  }
  EXPECT_EQ(seen.size(), 2U);
}

}  // namespace
}  // namespace jvmbpf::test
