#include <gmock/gmock.h>

#include "tests/java_events/heap_workload.h"
#include "tests/support/skip.h"

namespace jvmbpf::test {
namespace {

TEST(PreallocatedExceptions, LeaveNoTotalThatPassesForTheWhole) {
  REQUIRE_BPF();
  const Child jvm = start_ready(heap_workload(default_jdk(), {"-Xbatch"}));
  Recorder recorder = record_heap(jvm, {"-e", "exceptions"});
  double thrown = 0;
  ask_heap(jvm, "nulls 2000000") >> thrown;
  const Outcome summary = recorder.stop();
  ASSERT_LT(weight_under(recorder, "exceptions", "nulls"), thrown / 2);
  const std::string report = run_jvmbpf({"report", recorder.file()}).out;
  for (const std::string& text : {summary.out + summary.err, report}) {
    EXPECT_THAT(text, testing::HasSubstr("exceptions: at least "));
    EXPECT_THAT(text, testing::HasSubstr("-XX:-OmitStackTraceInFastThrow"));
  }
}

}  // namespace
}  // namespace jvmbpf::test
