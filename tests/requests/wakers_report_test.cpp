// What reports make of wakers, entries and pauses, in made-up recordings with round figures.
#include <gmock/gmock.h>

#include "tests/report/made_waits.h"
#include "userspace/events/waits/lock_history.h"
#include "userspace/profile/compact.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/pool_name.h"
#include "userspace/query/pause_causes.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;
using enum ThreadState;

TEST_F(MadeWaits, FollowingKeepsEachPartOfTheTotal) {
  wait("a", "s.A.get", 0, 100, {by("b", 0, 100)});
  ticks("b", "s.B.work", 0, 20);
  wait("b", "s.B.lock", 20, 100,
       {by("c", 20, 80, WakerKind::kLockHolder), by("d", 80, 100, WakerKind::kLockHolder)});
  wait("c", "s.C.nap", 0, 500, {by("", 0, 500, WakerKind::kTimer)});
  ticks("d", "s.D.earlier", 0, 80);
  EXPECT_EQ(folded(following("a")),
            "s.A.get;[waits for b];s.B.lock;[waits for c];s.C.nap;[timer] 60000000\n"
            "s.A.get;[waits for b];s.B.lock;[waits for d];[not sampled] 20000000\n"
            "s.A.get;[waits for b];s.B.work 20000000\n");
  View view = following("a");
  view.from = "85ms";
  EXPECT_EQ(folded(view), "s.A.get;[waits for b];s.B.lock;[waits for d];[not sampled] 15000000\n");
  view = following("a");
  view.count = true;
  EXPECT_THAT(report_of(loaded(view), "text", view), HasSubstr("wall: 1 sample"));
  EXPECT_EQ(folded({.by = {GroupKey::kHolder}, .include = {"lock"}}),
            "c;s.B.lock 60000000\nd;s.B.lock 20000000\n");
}

TEST_F(MadeWaits, ShortWaitsShareTheTicksThatFellInAnyOfThem) {
  for (Nanos at = 0; at < 100; at += 2)
    wait("a", "s.A.get", at, at + (at % 10 == 4 ? 2 : 1),
         {by("b", at, at + (at % 10 == 4 ? 2 : 1))});
  ticks("b", "s.B.work", 0, 100);
  EXPECT_EQ(folded(following("a")), "s.A.get;[waits for b];s.B.work 60000000\n");
}

TEST_F(MadeWaits, TheEndOfALastingWaitTellsWhoAllOfItWasFor) {
  wait("a", "s.A.get", 0, 900);
  wait("a", "s.A.get", 900, 1000, {by("b", 900, 1000)});
  wait("b", "s.B.nap", 0, 1000);
  EXPECT_EQ(folded(following("a")), "s.A.get;[waits for b];s.B.nap 1000000000\n");
}

TEST_F(MadeWaits, AWaitForAnIdleThreadIsNotIdle) {
  wait("a", "s.A.get", 0, 100, {by("b", 0, 100)});
  wait("b", "j.ThreadPoolExecutor.getTask", 0, 100, {by("a", 0, 100)});
  EXPECT_EQ(folded({.by = {}, .follow = true, .no_idle = true}),
            "s.A.get;[waits for b];j.ThreadPoolExecutor.getTask;[waits for a] 100000000\n");
}

TEST_F(MadeWaits, TakingTurnsAtOneLockIsNoDeadlock) {
  for (Nanos at = 0; at < 2000; at += 20) {
    wait("a", "s.A.lock", at, at + 10, {by("b", at, at + 10, WakerKind::kLockHolder)});
    wait("b", "s.A.lock", at + 10, at + 20, {by("a", at + 10, at + 20, WakerKind::kLockHolder)});
  }
  EXPECT_THAT(findings(), ::testing::ElementsAre(HasSubstr("the lock in s.A.lock")));
}

TEST_F(MadeWaits, WaitsThatOnlyLookLikeTroubleAreNoFinding) {
  const std::string take = "s.Worker.run;java.util.concurrent.LinkedBlockingQueue.take";
  wait("loop-1", "io.netty.NioEventLoop.select", 0, 1990);
  ticks("loop-1", "io.netty.NioEventLoop.run", 1990, 2000);
  for (int i = 0; i < 4; ++i) {
    const std::string own = std::to_string(i), next = std::to_string((i + 1) % 4);
    wait("caller-" + own, "s.A.ask;j.CompletableFuture.get", 0, 2000, {by("loop-1", 0, 2000)});
    Waker consumer = by("consumer-" + next, 0, 2000);
    consumer.stack = stack(take);
    wait("consumer-" + own, take, 0, 2000, {consumer});
  }
  Waker broker = by("", 0, 2000, WakerKind::kPeer);
  broker.stack = stack("10.0.0.1:5672");
  wait("listener", "com.rabbitmq.MainLoop.run", 0, 2000, {broker});
  EXPECT_THAT(findings(), ::testing::IsEmpty());
  wait("batch", "s.Job.query", 0, 2000, {broker});
  EXPECT_THAT(findings(), ::testing::ElementsAre(HasSubstr("10.0.0.1:5672 to answer")));
}

TEST_F(MadeWaits, ADeadlockThatEndedIsToldAsPast) {
  wait("a", "s.A.lock", 0, 500, {by("b", 0, 500, WakerKind::kLockHolder)});
  wait("b", "s.B.lock", 0, 500, {by("a", 0, 500, WakerKind::kLockHolder)});
  EXPECT_THAT(findings(), ::testing::Contains(HasSubstr("were deadlocked")));
}

TEST_F(MadeWaits, HoldersShareTheCountAndKeepTheFinding) {
  for (Nanos at = 0; at < 2000; at += 4) {
    wait("a", "s.A.lock", at, at + 4,
         {by("b", at, at + 1, WakerKind::kLockHolder),
          by("c", at + 1, at + 4, WakerKind::kLockHolder)});
  }
  wait("idle", "s.A.take", 0, 2000, {by("c", 0, 2000)});
  const View view{.where = {{GroupKey::kHolder, "c"}}, .count = true};
  const Profile profile = loaded(view);
  EXPECT_NEAR(static_cast<double>(must(select_samples(profile, view)).total), 375, 3);
  EXPECT_THAT(findings(view), ::testing::ElementsAre(HasSubstr("the lock in s.A.lock")));
}

TEST_F(MadeWaits, FollowingKeepsAKernelWorkerIdle) {
  wait("kworker", "kthread;worker_thread", 0, 100, {by("", 0, 100, WakerKind::kTimer)});
  wait("kworker", "kthread;worker_thread;flush", 100, 110);
  EXPECT_EQ(folded({.by = {}, .follow = true, .no_idle = true}),
            "kthread;worker_thread;flush 10000000\n");
}

TEST_F(MadeWaits, WaitingForACpuNamesWhoHasIt) {
  made_.processes.push_back({.pid = Pid{2}, .name = "batch"});
  made_.threads.push_back({ProcessId{1}, Pid{3}, "cruncher-1"});
  wait("a", "s.A.run", 0, 1800, {}, kRunnable);
  ticks("cruncher-1", "b.Job.crunch", 0, 1800);
  EXPECT_THAT(
      report_of(loaded(), "json"),
      HasSubstr("90.0% of its 1 CPU went to cruncher-* of batch (2), mostly in b.Job.crunch"));
}

TEST_F(MadeWaits, FollowingNeedsWaits) {
  made_.events = {{"cpu", "ns", 0, Quantity::kCpuTime}};
  EXPECT_THAT(prepare_for_view(made_, {.follow = true}).error().text(),
              HasSubstr("record with -e wall"));
}

TEST_F(MadeWaits, EntriesLookThroughWhatEveryRequestPasses) {
  const std::string in =
      "org.apache.Worker.run;s.Auth.check;s.Auth.next;org.apache.Chain.next;s.Log.doFilter;org."
      "springframework.Web.call;";
  ticks("http-1",
        in + "s.Orders$$SpringCGLIB$$0.list;s.Orders.list;java.util.List.sort;s.Order.compareTo", 0,
        600);
  ticks("http-2", in + "s.Cart.add;java.util.Stream.map;s.Cart.lambda$add$0", 0, 300);
  ticks("http-2", "org.apache.Worker.run;s.Auth.check", 300, 350);
  ticks("kafka-1",
        "java.lang.Thread.run;s.Feed.lambda$start$0;s.Feed.consume;java.util.List.sort;s.Order."
        "compareTo",
        0, 100);
  ticks("kafka-1", "java.lang.Thread.run;org.apache.Client.poll", 100, 120);
  const auto entries = [&](const View& view) {
    const Profile profile = loaded(view);
    std::map<std::string, int> ticks;
    for (const Sample& sample : profile.samples)
      ++ticks[key_value(profile, sample, GroupKey::kEntry)];
    return ticks;
  };
  using Ticks = std::map<std::string, int>;
  EXPECT_EQ(entries({.by = {GroupKey::kEntry}}), (Ticks{{"s.Orders.list", 60},
                                                        {"s.Cart.add", 30},
                                                        {"s.Auth.check", 5},
                                                        {"s.Feed.consume", 10},
                                                        {"[unknown]", 2}}));
  EXPECT_EQ(entries({.by = {GroupKey::kEntry}, .mine = {"org.apache.Client"}}),
            (Ticks{{"org.apache.Client.poll", 2}, {"[unknown]", 105}}));
}

TEST_F(MadeWaits, TheInnermostSpansLabelCounts) {
  ticks("a", "s.A.run", 0, 100);
  made_.spans.push_back({kSpanApi,
                         "inner",
                         {},
                         thread("a"),
                         20 * kMillisecond,
                         10 * kMillisecond,
                         {{"tenant", "y"}}});
  made_.spans.push_back({kSpanApi,
                         "outer",
                         {},
                         thread("a"),
                         0,
                         60 * kMillisecond,
                         {{"tenant", "x"}, {"trace", "7"}}});
  EXPECT_EQ(
      folded({.by = {must(parse_group_key("label:tenant")), GroupKey::kTrace}, .count = true}),
      "[unknown];[unknown];s.A.run 4\nx;7;s.A.run 5\ny;7;s.A.run 1\n");
}

TEST_F(MadeWaits, APauseIsSplitByWhatTheJvmsThreadsDid) {
  made_.spans.push_back({kSpanVmStop,
                         "G1CollectFull",
                         {},
                         {},
                         100 * kMillisecond,
                         kSecond,
                         {{kDetailStopping, "200000"}}});
  ticks("early", "s.A.stops", 100, 120);
  wait("late", "s.B.copy;exc_page_fault", 50, 300, {}, kDiskWait);
  wait("stopped", "s.C.run;do_syscall_64", 110, 1100, {}, kRunnable);
  ticks("GC Thread#0", "", 300, 600);
  ticks("GC Thread#0", "handle_mm_fault", 600, 640);
  wait("GC Thread#0", "handle_mm_fault;do_swap_page", 650, 750, {}, kDiskWait);
  wait("GC Thread#0", "", 750, 830, {}, kRunnable);
  wait("VM Thread", "do_syscall_64;vfs_write", 830, 980, {}, kDiskWait);
  wait("VM Thread", "handle_mm_fault;ext4_page_mkwrite", 980, 1050, {}, kDiskWait);
  const Profile profile = loaded();
  const Selection all = must(select_samples(profile, {}));
  const std::vector<LongPause> pauses = explain_long_pauses(profile, summarize_jvms(all).at(0));
  ASSERT_EQ(pauses.size(), 1);
  EXPECT_EQ(
      describe_causes(profile, pauses[0], OwnCode{profile, all.view.mine}),
      "300 ms the JVM's work; 200 ms waiting for thread late to stop, in s.B.copy; 150 ms a "
      "blocked write of a log; 100 ms swap; "
      "80.0 ms waiting for a CPU; 70.0 ms a blocked write of hsperfdata; 60.0 ms unexplained; "
      "40.0 ms page faults");
}

TEST_F(MadeWaits, ALongHistoryKeepsOneVirtualThreadOfEachPool) {
  for (int id = 1; id <= 100; ++id) {
    ticks("handler-" + std::to_string(id), "s.A.run", 0, 10);
    made_.threads.back().virtual_id = id;
  }
  Profile profile = loaded();
  compact(profile, {.most_samples = 20});
  EXPECT_EQ(profile.threads.size(), 1);
  EXPECT_EQ(report_of(profile, "folded", {.by = {GroupKey::kThread}, .count = true}),
            "handler-*;s.A.run 100\n");
}

TEST(PoolName, HasAStarForTheLastNumber) {
  EXPECT_EQ(pool_name("http-nio-8080-exec-17"), "http-nio-8080-exec-*");
  EXPECT_EQ(pool_name("http-nio-8080-exec-*"), "http-nio-8080-exec-*");
  EXPECT_EQ(pool_name("search[T#3]"), "search[T#*]");
  EXPECT_EQ(pool_name("G1 Service"), "G1 Service");
  EXPECT_EQ(pool_name("main"), "main");
}

TEST(LockHistory, GivesTheTimeBetweenTwoReleasesToTheLater) {
  using Hold = LockHistory::Hold;
  LockHistory lock;
  for (Nanos i = 1; i <= 1000; ++i)
    lock.add(i * 5 * kMillisecond - kMillisecond, {Pid{1}, Pid{1}}),
        lock.add(i * 5 * kMillisecond, {Pid{2}, Pid{2}});
  const auto sketch = [&](TimeRange time, bool has_acquired, Nanos whole_since = 0) {
    std::string text;
    for (const Hold& hold : lock.holds_in(
             {Pid{9}, 1, {time.from * kMillisecond, time.to * kMillisecond}, has_acquired},
             whole_since * kMillisecond)) {
      text += fmt::format("{}:{} ",
                          hold.kind == Hold::kKnown  ? std::to_string(raw(hold.holder.tid))
                          : hold.kind == Hold::kFree ? "free"
                                                     : "?",
                          hold.share / 1000);
    }
    return text;
  };
  EXPECT_EQ(sketch({2, 7}, false), "1:2 2:1 1:2 ");
  EXPECT_EQ(sketch({2, 7}, true), "1:2 2:1 free:2 ");
  EXPECT_EQ(sketch({2, 7}, false, 6), "?:4 1:1 ");
  lock.doubt_until(6 * kMillisecond);
  EXPECT_EQ(sketch({2, 7}, false), "?:4 1:1 ");
  std::map<Pid, double> shares;
  for (int i = 0; i < 500; ++i) {
    for (const Hold& hold : lock.holds_in({Pid{9}, 1, {0, 4 * kSecond}}, 0))
      shares[hold.holder.tid] += hold.share;
  }
  EXPECT_NEAR(shares[Pid{1}] / (shares[Pid{1}] + shares[Pid{2}]), 0.8, 0.02);
}

}  // namespace
}  // namespace jvmbpf::test
