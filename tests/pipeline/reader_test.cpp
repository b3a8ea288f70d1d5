#include <gtest/gtest.h>
#include <sys/resource.h>

#include "tests/pipeline/script.h"
#include "tests/support/must.h"
#include "userspace/record/recorder.h"

namespace jvmbpf::test {
namespace {

long times_this_thread_slept() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

// In each round the kernel side asks for the reader, and that round takes the record that asked.
class WakingSource final : public ReplaySource {
 public:
  static constexpr int kRounds = 40;

  WakingSource() : ReplaySource{std::deque<Round>(kRounds)} {}

  bool read(std::size_t byte_limit, const RecordHandler& handle) override {
    tables().state.reader_asleep = 0;
    if (!has_ended()) sleeps.push_back(times_this_thread_slept());
    ReplaySource::read(byte_limit, handle);
    return false;
  }

  std::vector<long> sleeps;
};

// It would miss the next tenth of a second, which is the life of a short JVM.
TEST(Reader, DoesNotSleepWhileNothingCanWakeIt) {
  WakingSource source;
  must(record({}, nullptr, {.output = [](std::string_view) { return Result<void>{}; }}, &source));
  ASSERT_EQ(source.sleeps.size(), std::size_t{WakingSource::kRounds});
  EXPECT_LT(source.sleeps.back() - source.sleeps.front(), WakingSource::kRounds / 2);
}

}  // namespace
}  // namespace jvmbpf::test
