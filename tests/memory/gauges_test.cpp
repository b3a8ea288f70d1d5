#include <gmock/gmock.h>

#include <cmath>
#include <sstream>

#include "base/file.h"
#include "tests/support/cgroup.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"
#include "userspace/formats/input.h"

namespace jvmbpf::test {
namespace {

constexpr double kMegabyte = 1 << 20;

std::vector<double> readings_of(const Recorder& recorder, std::string_view name) {
  std::vector<double> values;
  for (const Gauge& gauge : must(load_profile({recorder.file()})).gauges) {
    if (gauge.name == name) values.push_back(static_cast<double>(gauge.value));
  }
  return values;
}

Command small_leaking_jvm(const Jdk& jdk) {
  return java_main(jdk, "workloads.Leaks",
                   {"-Xms32m", "-Xmx32m", "-XX:+UseG1GC", "-XX:MaxDirectMemorySize=2g"});
}

class MemoryGauges : public JdkTest {};

TEST_P(MemoryGauges, AgreeWithTheJvmAndShowNativeGrowth) {
  REQUIRE_BPF();
  const Child jvm = start_ready(small_leaking_jvm(GetParam()));
  Recorder recorder{{"-p", jvm.pid_text(), "--java", "outside"}};
  jvm.send_line("grow");
  jvm.send_line("pools");
  jvm.wait_for_output(" end");
  recorder.stop();
  double metaspace = 0, code = 0;
  std::istringstream{jvm.out().substr(jvm.out().find("pools") + 5)} >> metaspace >> code;
  ASSERT_GT(metaspace * code, 0) << jvm.out();

  const auto last = [&](std::string_view name) {
    const std::vector<double> values = readings_of(recorder, name);
    return values.empty() ? std::nan("") : values.back();  // Which is near no number.
  };
  EXPECT_NEAR(last("memory.rss") - readings_of(recorder, "memory.rss").at(0), 72 * kMegabyte,
              10 * kMegabyte);
  EXPECT_NEAR(last("memory.heap"), 32 * kMegabyte, kMegabyte / 8);
  EXPECT_NEAR(last("memory.metaspace"), metaspace, metaspace / 4);
  EXPECT_NEAR(last("memory.code_cache"), code, code / 10);
  EXPECT_GE(last("threads"), 10);
}

ON_EVERY_JDK(MemoryGauges, 8);

TEST(OomKill, IsRecordedWithTheCgroupsUseAndLimit) {
  REQUIRE_BPF();
  const bool is_v1 = !cgroup_mount(CgroupVersion::kV1, "memory").empty();
  const TempCgroup cgroup{is_v1 ? CgroupVersion::kV1 : CgroupVersion::kV2, "memory"};
  const std::string limit = cgroup.directory() + (is_v1 ? "/memory.limit_in_bytes" : "/memory.max");
  SKIP_UNLESS(exists(limit), "needs the memory controller");
  write_file(limit, "200M");
  const std::string swap = cgroup.directory() + (is_v1 ? "/memory.swappiness" : "/memory.swap.max");
  if (exists(swap)) write_file(swap, "0");
  Child jvm = start_ready(cgroup.inside(small_leaking_jvm(default_jdk())));
  Recorder recorder{{"-p", jvm.pid_text()}};
  jvm.send_line("grow");
  wait_until(
      [&] {
        return std::ranges::any_of(readings_of(recorder, "memory.of.direct buffers"),
                                   [](double bytes) { return bytes > 60 * kMegabyte; });
      },
      "a ledger");
  jvm.send_line("grow\ngrow\ngrow");
  EXPECT_EQ(jvm.wait().status, 128 + 9);
  recorder.wait();

  EXPECT_THAT(readings_of(recorder, "oom_kills"), testing::ElementsAre(1));
  EXPECT_THAT(readings_of(recorder, "memory.cgroup_limit"), testing::Contains(200 * kMegabyte));
  EXPECT_THAT(readings_of(recorder, "memory.cgroup"), testing::Contains(testing::Gt(kMegabyte)));
  EXPECT_THAT(recorder.facts().json,
              testing::ContainsRegex("OOM killer ended a process.*ended then"));
  EXPECT_THAT(run_jvmbpf({"report", recorder.file()}).out,
              testing::ContainsRegex("^Findings\n  1. The kernel killed for "
                                     "memory[^\n]*\n[^\n]*these grew: direct buffers by"));
}

}  // namespace
}  // namespace jvmbpf::test
