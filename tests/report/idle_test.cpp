// What --no-idle drops by behaviour, and what it must keep.

#include "tests/report/made_waits.h"
#include "userspace/profile/request_span.h"

namespace jvmbpf::test {
namespace {

class Idle : public MadeWaits {
 protected:
  // By thread, the milliseconds of sleep that are left.
  [[nodiscard]] std::map<std::string, Nanos> kept(const std::vector<std::string>& mine = {}) const {
    const Profile profile = loaded();
    std::map<std::string, Nanos> times;
    const Selection selection = must(select_samples(profile, {.mine = mine, .no_idle = true}));
    for (const Sample* sample : selection.samples) {
      if (sample->state == ThreadState::kSleeping)
        times[profile.threads[raw(sample->thread)].name] += sample->duration / kMillisecond;
    }
    return times;
  }
  using Kept = std::map<std::string, Nanos>;

  const std::string take_ = ";java.util.concurrent.ArrayBlockingQueue.take;futex";
  const std::string read_ = ";java.net.Socket$SocketInputStream.read;tcp_recvmsg";
  const std::string sleep_ = ";java.lang.Thread.sleep;futex";
  const std::string latch_ = ";java.util.concurrent.CountDownLatch.await;futex";
};

TEST_F(Idle, ALibrarysClockAndKeepAliveGoButTheUsersStay) {
  wait("timer", "org.opensearch.Clock.run" + sleep_, 0, 2000);
  wait("keep-alive", "org.opensearch.Boot.run" + latch_, 0, 2000);
  wait("poller", "org.apache.Poller.run;sun.nio.ch.SelectorImpl.select", 0, 2000);
  wait("main", "shop.Main.main" + latch_, 0, 2000);
  wait("napping", "shop.Napper.run" + sleep_, 0, 2000);
  wait("hung", "shop.Handler.run" + latch_, 0, 2000);
  wait("forgotten", "shop.Caller.run;java.lang.Object.wait", 0, 2000);
  EXPECT_EQ(kept(), (Kept{{"napping", 2000}, {"hung", 2000}, {"forgotten", 2000}}));
}

TEST_F(Idle, OnlyTheFirstWaitOfALoopIsForWork) {
  wait("worker-1", "shop.Worker.run:10" + take_, 0, 1000, {by("producer", 0, 1000)});
  wait("worker-1", "shop.Worker.run:12" + take_, 1000, 1300, {by("other", 1000, 1300)});
  wait("worker-1", "shop.Worker.run:13;shop.Db.borrow" + take_, 1300, 1320);
  wait("worker-2", "shop.Worker.run:10" + take_, 0, 2000);
  EXPECT_EQ(kept(), (Kept{{"worker-1", 320}}));
}

TEST_F(Idle, AWaitBesideTheWorkGoesAndOneInsideItStays) {
  wait("a", "shop.A.run:1;shop.Jobs.next" + take_, 0, 1000, {by("producer", 0, 1000)});
  ticks("a", "shop.A.run:2;shop.Job.work", 1000, 1100);
  wait("b", "shop.B.run;shop.Job.work:5" + take_, 0, 1000, {by("producer", 0, 1000)});
  ticks("b", "shop.B.run;shop.Job.work:6", 1000, 1100);
  EXPECT_EQ(kept(), (Kept{{"b", 1000}}));
}

TEST_F(Idle, AWaitForAReplyOrABorrowedThingStays) {
  wait("asker", "shop.Asker.run" + take_, 0, 100, {by("pool-1", 0, 100)});
  wait("pool-1", "java.util.concurrent.ThreadPoolExecutor.getTask" + take_, 100, 110,
       {by("asker", 100, 110)});
  wait("borrower-1", "shop.Borrower.run:1" + take_, 0, 200, {by("borrower-2", 0, 200)});
  ticks("borrower-2", "shop.Borrower.run:2", 0, 200);
  EXPECT_EQ(kept(), (Kept{{"asker", 100}, {"borrower-1", 200}}));
}

TEST_F(Idle, AWaitForAnExecutorThatIsNeverIdleStays) {
  Waker busy = by("pool-1", 0, 100);
  busy.stack = stack("java.util.concurrent.ThreadPoolExecutor.runWorker;shop.Job.run");
  wait("taker", "shop.Taker.run" + take_, 0, 100, {busy});
  wait("waiter", "shop.Waiter.run;java.lang.Object.wait", 0, 100, {busy});
  EXPECT_EQ(kept(), (Kept{{"taker", 100}, {"waiter", 100}}));
}

TEST_F(Idle, ALibraryThatIsMineKeepsItsSleeps) {
  wait("timer", "org.opensearch.Clock.run" + sleep_, 0, 2000);
  EXPECT_EQ(kept({"org.opensearch."}), (Kept{{"timer", 2000}}));
}

TEST_F(Idle, AConnectionsNextCommandGoesButAPeersAnswerStays) {
  const std::string next =
      "org.h2.Session.run;org.h2.Session.process;org.h2.Transfer.readInt" + read_;
  wait("session-1", next, 0, 500, {by("", 0, 500, WakerKind::kClient)});
  wait("session-2", next, 0, 2000);
  wait("client", "shop.Client.run" + read_, 0, 300, {by("", 0, 300, WakerKind::kPeer)});
  wait("silent", "shop.Silent.run" + read_, 0, 2000);
  EXPECT_EQ(kept(), (Kept{{"client", 300}, {"silent", 2000}}));
}

TEST_F(Idle, NothingGoesInATaskOrARequestOrACutStack) {
  wait("task", "java.util.concurrent.ThreadPoolExecutor.runWorker;org.h2.Task.run" + take_, 0, 100);
  wait("request", "shop.Server.run" + take_, 0, 200);
  made_.samples.back().labels = static_cast<LabelsId>(made_.labels.size());
  made_.labels.push_back({{kLabelRequest, "GET /"}});
  wait("cut", "shop.Deep.call" + take_, 0, 300);
  made_.samples.back().cut = 1;
  made_.cut_reasons.emplace_back("too deep");
  EXPECT_EQ(kept(), (Kept{{"task", 100}, {"request", 200}, {"cut", 300}}));
}

}  // namespace
}  // namespace jvmbpf::test
