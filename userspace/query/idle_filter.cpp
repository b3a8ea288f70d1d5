#include "userspace/query/idle_filter.h"

#include <algorithm>
#include <array>

#include "userspace/profile/request_span.h"
#include "userspace/query/stack_marks.h"
#include "userspace/query/wait_kind.h"
#include "userspace/query/wait_parts.h"

namespace jvmbpf {
namespace {

// Methods that do nothing but wait for the next task. By their ends, since libraries get shaded.
constexpr auto kWaitsForWork = std::to_array<std::string_view>({
    ".ThreadPoolExecutor.getTask",  // The JDK's, and Tomcat's.
    ".ForkJoinPool.awaitWork",
    "java.lang.ref.ReferenceQueue.remove",
    "java.lang.ref.Reference.waitForReferencePendingList",
    "java.lang.ref.Reference.tryHandlePending",
    ".QueuedThreadPool$Runner.idleJobPoll",  // Jetty.
    ".SingleThreadEventExecutor.takeTask",   // Netty.
    ".NioEventLoop.select",
    ".NioIoHandler.select",
    ".epoll.Native.epollWait",
    ".EnhancedQueueExecutor$PoolThreadNode.park",  // JBoss, Quarkus.
    ".CoroutineScheduler$Worker.park",             // Kotlin.
    "sun.nio.ch.Poller.pollLoop",
    "sun.nio.ch.Poller.pollerLoop",
    "sun.nio.ch.Poller.subPollerLoop",  // For virtual threads' sockets.
    "java.lang.VirtualThread.unblockVirtualThreads",
    ".DelayScheduler.loop",
    ".ManagedSelector.select",  // Jetty's, in a pool's thread.
    ".StandardServer.await",    // Tomcat's main thread.
    "java.net.ServerSocket.accept",
    "sun.nio.ch.ServerSocketChannelImpl.accept",
    "java.lang.ref.NativeReferenceQueue.remove",
});
// The kernel's pools sleep in the function that also runs their work.
constexpr auto kKernelPoolLoops = std::to_array<std::string_view>(
    {"worker_thread", "rescuer_thread", "smpboot_thread_fn", "kthread_worker_fn"});

constexpr std::uint8_t kAwaitsWork = 1, kIsJava = 2, kIsHotSpot = 4, kIsKernelPool = 8,
                       kIsPythonPool = 16;

std::uint8_t idle_marks_of(const Frame& frame) {
  switch (frame.kind) {
    case FrameKind::kJvm:
      return kIsHotSpot;
    case FrameKind::kKernel:
      return std::ranges::count(kKernelPoolLoops, frame.name) != 0 ? kIsKernelPool : 0;
    case FrameKind::kNative:
      if (frame.name.ends_with("::run_agent_thread")) return kIsHotSpot;  // Our agent's.
      return frame.name == "JLI_Launch" ? kAwaitsWork : 0;  // It waits for the main thread to end.
    case FrameKind::kLabel:
      return 0;
    case FrameKind::kPython:
      // Likewise, it waits for work in native code.
      return frame.name == "concurrent.futures.thread._worker" ? kIsPythonPool : 0;
    default:
      return waits_for_work(frame) ? kIsJava | kAwaitsWork : kIsJava;
  }
}

}  // namespace

bool waits_for_work(const Frame& frame) {
  return std::ranges::any_of(kWaitsForWork,
                             [&](std::string_view end) { return frame.name.ends_with(end); });
}

IdleFilter::IdleFilter(const Profile& profile, std::span<const std::string> mine)
    : profile_(profile), by_stack_(mark_stacks(profile, idle_marks_of)) {
  const auto is_followed = mark_stacks(profile, continues_wait);
  for (std::size_t id = 1; id < by_stack_.size(); ++id) {
    const Frame leaf = profile.frames[profile.stacks[id].frame];
    // What another thread did meanwhile says nothing of this one.
    if (is_followed[id] != 0 || leaf.kind == FrameKind::kLabel) {
      by_stack_[id] = by_stack_[raw(profile.stacks[id].parent)];
    } else if ((by_stack_[id] & kIsKernelPool) != 0 && idle_marks_of(leaf) != kIsKernelPool) {
      by_stack_[id] ^= kIsKernelPool;  // It is at work.
    } else if (leaf.kind == FrameKind::kPython) {
      by_stack_[id] = (by_stack_[id] & ~kIsPythonPool) | idle_marks_of(leaf);
    } else if ((by_stack_[raw(profile.stacks[id].parent)] & kIsPythonPool) == 0) {
      by_stack_[id] &= ~kIsPythonPool;
    }
  }
  loops_ =
      find_idle_loops(profile, mine, [&](const Sample& each) { return is_idle_by_name(each); });
}

bool IdleFilter::is_idle(const Sample& sample) const {
  // A runnable one has work, and waits for a CPU.
  if (sample.state != ThreadState::kSleeping || sample.stack == kEmptyStack) return false;
  if (profile_.labels[raw(sample.labels)].contains(kLabelRequest)) return false;
  return is_idle_by_name(sample) ||
         (sample.cut == 0 &&
          loops_.contains({profile_.process_of(sample), own_part_of(profile_, sample.stack)}));
}

bool IdleFilter::is_idle_by_name(const Sample& sample) const {
  const int marks = by_stack_[raw(sample.stack)];
  const bool is_vm_thread = sample.cut == 0 && (marks & (kIsJava | kIsHotSpot)) == kIsHotSpot;
  return (marks & (kAwaitsWork | kIsKernelPool | kIsPythonPool)) != 0 || is_vm_thread;
}

}  // namespace jvmbpf
