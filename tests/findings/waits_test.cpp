// Waits for locks, CPUs, disks and the collector.

#include "tests/findings/made_jvm.h"

namespace jvmbpf::test {
namespace {

using enum ThreadState;

class Waits : public MadeJvm {
 protected:
  Waits() { record_wall(); }

  void wait_for_lock(const std::string& frames, Nanos time, const std::string& released_in) {
    wait(frames, time).wakers = static_cast<WakersId>(made_.wakers.size());
    made_.wakers.push_back({.time = {0, time * kMillisecond},
                            .thread = thread("main"),
                            .stack = stack(released_in),
                            .kind = WakerKind::kLockHolder});
  }
  [[nodiscard]] std::vector<std::string> titles() const {
    std::vector<std::string> all;
    for (const Finding& each : findings()) all.push_back(each.title);
    return all;
  }
};

TEST_F(Waits, EachContendedLockIsAFinding) {
  wait_for_lock("shop.Stock.take", 2000, "shop.Stock.take");
  wait_for_lock("shop.Stock.price", 3000, "shop.Stock.price");
  wait_for_lock("shop.Stock.count", 900, "shop.Stock.count");
  EXPECT_THAT(titles(), ElementsAre("Threads of shop (1) wait for the lock in shop.Stock.price",
                                    "Threads of shop (1) wait for the lock in shop.Stock.take"));
}

TEST_F(Waits, MethodsThatWaitForEachOtherShareALock) {
  wait_for_lock("shop.Stock.take", 700, "shop.Stock.give");
  wait_for_lock("shop.Stock.give", 600, "shop.Stock.give");
  ASSERT_THAT(titles(), ElementsAre(HasSubstr("shop.Stock.take and 1 other method")));
  EXPECT_EQ(first().cost, 1300 * kMillisecond);
}

TEST_F(Waits, ALibrarysLockIsOneForAllItsCallers) {
  wait_for_lock("shop.Cart.add;com.zaxxer.Pool.get", 700, "shop.Cart.add;com.zaxxer.Pool.get");
  wait_for_lock("shop.Tax.rate;com.zaxxer.Pool.get", 600, "shop.Tax.rate;com.zaxxer.Pool.get");
  ASSERT_THAT(titles(), ElementsAre(HasSubstr("com.zaxxer.Pool.get")));
  EXPECT_EQ(first().site, "shop.Cart.add:12");
}

TEST_F(Waits, LocksOfOneClassAreToldApart) {
  made_.samples.clear();
  made_.events[0] = {"lock", "ns", 0, Quantity::kLockWaitTime, Timing::kInterval, LeafKind::kClass};
  wait("shop.Stock.take;=java.lang.Object", 3000);
  wait("shop.Stock.price;=java.lang.Object", 2000);
  wait("shop.Tax.rate;=java.lang.Object", 600);
  wait("shop.Tax.round;=java.lang.Object", 500);
  wait("shop.Cart.add;=shop.Cart", 700);
  wait("shop.Till.pay;=shop.Cart", 600);
  EXPECT_THAT(titles(), ElementsAre(HasSubstr("java.lang.Object in shop.Stock.take"),
                                    HasSubstr("java.lang.Object in shop.Stock.price"),
                                    HasSubstr("shop.Cart in shop.Cart.add"),
                                    HasSubstr("java.lang.Object in shop.Tax.rate")));
}

TEST_F(Waits, ThreadsThatWaitForACpuLongerThanTheyRunAreFound) {
  wait("shop.Cart.total", 2400, kRunnable, "main");
  EXPECT_THAT(rules(), IsEmpty());
  wait("shop.Cart.total", 60'000, kRunnable, "main");
  ASSERT_THAT(rules(), ElementsAre("cpu-wait"));
  EXPECT_THAT(view_of_first(), HasSubstr("state=runnable"));
  made_.events[0].quantity = Quantity::kOffCpuTime;
  std::erase_if(made_.samples, [](const Sample& each) { return each.state == kRunning; });
  EXPECT_THAT(rules(), ElementsAre("cpu-wait"));
}

TEST_F(Waits, OnePoolCanStarve) {
  run("shop.Mail.send", 100, "mail-1");
  wait("shop.Mail.send", 3000, kRunnable, "mail-1");
  EXPECT_THAT(titles(), ElementsAre("Threads mail-* of shop (1) wait for a CPU"));
  EXPECT_THAT(view_of_first(), HasSubstr("thread=^mail-.+$"));
}

TEST_F(Waits, OnlyWaitsForADiskAreASlowDisk) {
  wait("shop.Cart.add;down_write", 9000, kDiskWait);
  wait("shop.Journal.commit;do_fsync;io_schedule", 2400, kDiskWait);
  EXPECT_THAT(rules(), IsEmpty());
  wait("shop.Journal.commit;do_fsync;io_schedule", 200, kDiskWait);
  ASSERT_THAT(rules(), ElementsAre("slow-disk"));
  EXPECT_EQ(first().site, "shop.Journal.commit:12");
}

TEST_F(Waits, IoNamesTheSlowFile) {
  made_.samples.clear();
  made_.events[0] = {"io", "ns", 0, Quantity::kIoTime, Timing::kInterval, LeafKind::kPathOrPeer};
  wait("shop.Console.read;=/dev/pts/0", 9000);
  EXPECT_THAT(rules(), IsEmpty());
  wait("shop.Journal.commit;=/data/journal", 3000);
  EXPECT_THAT(first().evidence, HasSubstr("/data/journal"));
}

TEST_F(Waits, AllocationStallsFireFromFivePercentOn) {
  wait("shop.Cart.add;ZPageAllocator::alloc_page_stall", 400);
  EXPECT_THAT(rules(), IsEmpty());
  wait("shop.Cart.add;ZPageAllocator::alloc_page_stall", 200);
  ASSERT_THAT(rules(), ElementsAre("allocation-stall"));
  EXPECT_EQ(first().site, "shop.Cart.add:12");
}

}  // namespace
}  // namespace jvmbpf::test
