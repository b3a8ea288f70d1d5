// Walks a few sleeping threads before the recording begins, so that the kernel side has their
// unwind tables. Thousands of threads would otherwise fill the ring with copies of one stack.

#include <algorithm>
#include <random>

#include "base/clock.h"
#include "userspace/events/waits/sleeping_threads.h"

namespace jvmbpf {
namespace {

class WaitRehearsal final : public Collector {
 public:
  WaitRehearsal(Session& session, EventId event) : session_(session), event_(event) {}

  Result<void> start(Batch& batch) override {
    constexpr std::size_t kWalks = 64;
    constexpr Nanos kCpuTime = 200 * kMillisecond;
    TRY_VALUE(threads, SleepingThreads::load(session_.source, event_));
    TRY_VALUE(stacks, threads.list_all());
    std::ranges::shuffle(stacks, std::minstd_rand{std::random_device{}()});
    stacks.resize(std::min(stacks.size(), kWalks));
    const Nanos enough = now(CLOCK_THREAD_CPUTIME_ID) + kCpuTime;
    for (listed_stack& stack : stacks) {
      if (now(CLOCK_THREAD_CPUTIME_ID) > enough) break;
      wait_detail detail{.bits = 0};
      detail.is.kind = WAIT_REHEARSED;
      stack.header.detail[1] = detail.bits;
      walk_listed_stack(stack, session_.resolver, batch);
    }
    return {};
  }

 private:
  Session& session_;
  EventId event_;
};

}  // namespace

std::unique_ptr<Collector> make_wait_rehearsal(EventId id, Session& session) {
  if (starts_with_its_command(session)) return nullptr;
  return std::make_unique<WaitRehearsal>(session, id);
}

}  // namespace jvmbpf
