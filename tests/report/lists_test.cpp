// The lists of processes in the text report, the summary and `info`.

#include <gmock/gmock.h>

#include "tests/report/shown.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// They get pids from 1,000 on.
void add_processes(Profile& profile, Process process, int count, int samples_each) {
  for (int i = 0; i < count; ++i) {
    process.pid = static_cast<Pid>(1000 + profile.processes.size() - 3);
    Sample sample = profile.samples.front();
    sample.thread = static_cast<ThreadId>(profile.threads.size());
    profile.threads.push_back({static_cast<ProcessId>(profile.processes.size()), process.pid});
    profile.processes.push_back(process);
    profile.samples.insert(profile.samples.end(), samples_each, sample);
  }
}

TEST(ProcessLists, MergeManySmallProcessesOfOneName) {
  ShopProfile shop;
  add_processes(shop.profile, {.name = "cc1"}, 1, 400);
  add_processes(shop.profile, {.name = "cc1", .notes = {"it has no symbols"}}, 200, 2);
  add_processes(shop.profile, {.name = "cc1", .container = "ci"}, 2, 100);
  for (const std::string& text :
       {report_of(shop.profile, "text"), written_by(write_summary, shop.profile)}) {
    EXPECT_THAT(text, AllOf(ContainsRegex("20.0% +4.00 s +100.0% +cc1 \\(200 processes\\)\n"),
                            ContainsRegex("20.0% +4.00 s +100.0% +cc1 \\(1000\\)\n"),
                            HasSubstr("Note: cc1 (200 processes): it has no symbols\n"),
                            Not(HasSubstr("more note"))));
  }
  EXPECT_THAT(written_by(write_info, shop.profile),
              AllOf(HasSubstr("cc1 (200 processes): 400 samples"), HasSubstr("cc1 (1201 in ci)"),
                    HasSubstr("cc1 (1202 in ci)"), Not(HasSubstr("cc1 (1001)"))));
  EXPECT_THAT(written_by(write_json_info, shop.profile), HasSubstr(R"("pid":1001)"));
}

TEST(CutAdvice, NeverNamesTheModeThatIsOn) {
  const auto advice = [](std::string_view reason, const std::string& mode) {
    return std::string{cut_advice(reason, JvmInfo{.mode = mode})};
  };
  EXPECT_THAT(advice("Java frames not walked", "off"), HasSubstr("leave out --java off"));
  EXPECT_THAT(advice("Java frames not walked", "auto"),
              AllOf(HasSubstr("doctor"), Not(HasSubstr("--java"))));
  EXPECT_THAT(advice("bad Java frame", "auto"), HasSubstr("--java agct"));
  EXPECT_THAT(advice("bad Java frame", "agct"),
              AllOf(HasSubstr("doctor"), Not(HasSubstr("--java"))));
}

}  // namespace
}  // namespace jvmbpf::test
