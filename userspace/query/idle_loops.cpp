#include "userspace/query/idle_loops.h"

#include <absl/container/flat_hash_map.h>

#include <map>
#include <set>

#include "userspace/query/libraries.h"
#include "userspace/query/wait_kind.h"

namespace jvmbpf {
namespace {

// A loop is no further than this from its thread's first method.
constexpr std::size_t kDeepestLoop = 4;

// Methods with their lines, from the root: all but the JDK's, and at most one past kDeepestLoop.
using CallPath = std::vector<std::pair<std::string_view, std::uint32_t>>;

struct StackShape {
  CallPath path;
  bool is_in_task = false;  // Of an executor, whose own loop is known by name.
  bool is_users = false;
};

bool runs_task(std::string_view name) {
  return name.ends_with(".runWorker") || name.ends_with("ForkJoinTask.doExec") ||
         name == "java.util.concurrent.FutureTask.run" ||
         name == "java.util.TimerThread.mainLoop" || name.ends_with(".runJob") ||
         name == "java.lang.VirtualThread.run" || name.starts_with("jdk.internal.vm.Continuation.");
}

StackShape shape_of(const Profile& profile, std::span<const std::string> mine, StackId stack) {
  StackShape shape;
  const std::vector<FrameId> frames = profile.frames_of(stack);
  for (auto id = frames.rbegin(); id != frames.rend() && shape.path.size() <= kDeepestLoop; ++id) {
    const Frame frame = profile.frames[*id];
    if (!is_java_frame(frame.kind)) continue;
    shape.is_in_task = runs_task(frame.name);
    if (shape.is_in_task) break;
    if (is_of_jdk(frame.name) || is_generated_class(frame.name)) continue;
    // `new Thread(() -> loop())` is one step.
    if (shape.path.size() == 1 && is_lambda(shape.path[0].first)) shape.path.clear();
    shape.path.emplace_back(frame.name, frame.line);
    shape.is_users |=
        !is_of_library(frame.name) || std::ranges::any_of(mine, [&](const std::string& start) {
          return frame.name.starts_with(start);
        });
  }
  return shape;
}

// The threads of a process that have one first method.
using Crew = std::pair<ProcessId, std::string_view>;

// What a crew does at the end of one CallPath.
struct LoopPlace {
  bool is_users = false;
  std::uint64_t time = 0;  // In any state.
  std::uint64_t by_clients = 0, by_peers = 0, by_threads = 0;
  std::map<ThreadKey, std::uint64_t> by_thread;
  std::vector<std::pair<StackId, WaitKind>> waits;
};
using LoopPlaces = std::map<CallPath, LoopPlace>;

class IdleLoopFinder {
 public:
  IdleLoopFinder(const Profile& profile, std::span<const std::string> mine)
      : profile_(profile), mine_(mine), kinds_(profile) {}

  void add(const Sample& sample, bool is_idle_by_name) {
    const auto [entry, added] = seen_.try_emplace({profile_.process_of(sample), sample.stack});
    SeenStack& seen = entry->second;
    if (added) {
      StackShape shape = shape_of(profile_, mine_, sample.stack);
      if (!shape.is_in_task && !shape.path.empty()) {
        seen.crew = &crews_[{profile_.process_of(sample), shape.path[0].first}];
        seen.place = &(*seen.crew)[shape.path];
        seen.place->is_users = shape.is_users;
      }
    }
    if (seen.place != nullptr) {
      seen.place->time += sample.weight;
      crew_of_[profile_.key_of(sample.thread)] = seen.crew;
    }
    if (sample.state != ThreadState::kSleeping) return;
    if (!seen.kind) {
      seen.kind = kinds_.of(sample.stack);
      if (seen.place != nullptr)
        seen.place->waits.emplace_back(own_part_of(profile_, sample.stack), *seen.kind);
    }
    if (is_idle_by_name || seen.place != nullptr) add_wakers(sample, seen);
  }

  absl::flat_hash_set<ProcessStack> find() && {
    absl::flat_hash_set<ProcessStack> idle;
    for (const auto& [crew, places] : crews_) {
      // A loop has one place at which it takes work, and the rest of its waits are part of that
      // work.
      const LoopPlaces::value_type* first = nullptr;
      for (const auto& each : places) {
        if (first != nullptr && first->first.size() <= each.first.size()) continue;
        const auto may = [&](const auto& wait) { return may_await_work(each, wait.second); };
        if (std::ranges::any_of(each.second.waits, may)) first = &each;
      }
      if (first == nullptr) continue;
      if (first->second.is_users &&
          (is_inside_work(first->first, places) || awaits_reply(first->second, places)))
        continue;
      for (const auto& [stack, kind] : first->second.waits) {
        if (may_await_work(*first, kind)) idle.insert({crew.first, stack});
      }
    }
    return idle;
  }

 private:
  struct SeenStack {
    LoopPlaces* crew = nullptr;
    LoopPlace* place = nullptr;
    std::optional<WaitKind> kind;
  };

  void add_wakers(const Sample& wait, const SeenStack& seen) {
    const auto wakers = profile_.wakers_of(wait);
    if (wakers.empty()) return;
    const Waker& waker = wakers.back();
    // A queue's takers wake each other, which hands over no work.
    const bool is_by_thread = waker.kind == WakerKind::kThread && waker.thread &&
                              kinds_.of(waker.stack) != WaitKind::kQueueTake;
    if (is_by_thread && seen.kind != WaitKind::kFuture)
      woken_by_[profile_.key_of(wait.thread)].insert(profile_.key_of(*waker.thread));
    if (seen.place == nullptr) return;
    if (waker.kind == WakerKind::kClient) seen.place->by_clients += wait.weight;
    if (waker.kind == WakerKind::kPeer) seen.place->by_peers += wait.weight;
    if (!is_by_thread) return;
    if (waker_stacks_.insert({*waker.thread, waker.stack}).second &&
        shape_of(profile_, mine_, waker.stack).is_in_task)
      task_runners_.insert(profile_.key_of(*waker.thread));
    seen.place->by_threads += wait.weight;
    seen.place->by_thread[profile_.key_of(*waker.thread)] += wait.weight;
  }

  static bool may_await_work(const LoopPlaces::value_type& entry, WaitKind kind) {
    const auto& [path, place] = entry;
    if (path.size() > kDeepestLoop) return false;
    switch (kind) {
      case WaitKind::kAccept:
      case WaitKind::kQueueTake:
        return true;
      // In the user's code, one for a reply or for room looks just like one for work.
      case WaitKind::kCondition:
      case WaitKind::kPark:
        return !place.is_users;
      case WaitKind::kSelect:
        return !place.is_users || place.by_peers == 0;
      case WaitKind::kSocketRead:
        return place.by_clients > 0 && place.by_peers == 0;
      // A library's clocks and keep-alive threads. In the user's code they may be the trouble.
      case WaitKind::kSleep:
        return !place.is_users && path.size() <= 2;
      case WaitKind::kLatch:
      case WaitKind::kJoin:
        return place.is_users ? path.size() == 1 && path[0].first.ends_with(".main")
                              : path.size() <= 2;
      default:
        return false;
    }
  }

  // The call that leads from the loop to a wait for work does little else, and the work is beside
  // it.
  static bool is_inside_work(const CallPath& path, const LoopPlaces& places) {
    if (path.size() == 1) return false;
    std::uint64_t under = 0, beside = 0;
    for (const auto& [other, place] : places) {
      if (other != path)
        (other.size() > 1 && other[1].first == path[1].first ? under : beside) += place.time;
    }
    return beside <= 9 * under;
  }

  // Those who end the wait are of the crew, as in a pool of things, or got their work from it.
  // An executor that is never idle may have, unseen.
  [[nodiscard]] bool awaits_reply(const LoopPlace& place, const LoopPlaces& crew) const {
    const auto is_member = [&](const ThreadKey& thread) {
      const auto found = crew_of_.find(thread);
      return found != crew_of_.end() && found->second == &crew;
    };
    std::uint64_t replies = 0;
    for (const auto& [waker, time] : place.by_thread) {
      const auto its_wakers = woken_by_.find(waker);
      if (is_member(waker) ||
          (its_wakers == woken_by_.end() ? task_runners_.contains(waker)
                                         : std::ranges::any_of(its_wakers->second, is_member)))
        replies += time;
    }
    return replies > place.by_threads / 4;
  }

  const Profile& profile_;
  std::span<const std::string> mine_;
  WaitKinds kinds_;
  std::map<Crew, LoopPlaces> crews_;
  absl::flat_hash_map<ProcessStack, SeenStack> seen_;
  absl::flat_hash_map<ThreadKey, const LoopPlaces*> crew_of_;
  absl::flat_hash_map<ThreadKey, std::set<ThreadKey>> woken_by_;  // When it may have been idle.
  absl::flat_hash_set<std::pair<ThreadId, StackId>> waker_stacks_;
  absl::flat_hash_set<ThreadKey> task_runners_;
};

}  // namespace

absl::flat_hash_set<ProcessStack> find_idle_loops(
    const Profile& profile, std::span<const std::string> mine,
    const std::function<bool(const Sample&)>& is_idle_by_name) {
  const auto wall = profile.event_of(Quantity::kWallTime);
  const auto waiting = wall ? wall : profile.event_of(Quantity::kOffCpuTime);
  const auto running = wall ? wall : profile.event_of(Quantity::kCpuTime);
  if (!waiting) return {};
  IdleLoopFinder finder{profile, mine};
  for (const Sample& sample : profile.unsplit_samples()) {
    if (sample.cut == 0 && (sample.event == waiting || sample.event == running))
      finder.add(sample, is_idle_by_name(sample));
  }
  return std::move(finder).find();
}

}  // namespace jvmbpf
