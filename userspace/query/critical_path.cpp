// The other thread's long waits are known exactly, and get their part of a wait. Of the rest there
// are only ticks and picks, most of which fall outside any one short wait. So the waits that are
// alike so far share all that fell inside any of them.

#include "userspace/query/critical_path.h"

#include <algorithm>
#include <deque>
#include <map>

#include "userspace/profile/holder_path.h"
#include "userspace/query/cut.h"
#include "userspace/query/frame_name.h"
#include "userspace/query/group_key.h"
#include "userspace/query/stack_adder.h"
#include "userspace/query/thread_history.h"
#include "userspace/query/wait_parts.h"

namespace jvmbpf {
namespace {

constexpr int kMostSteps = 8;                  // From thread to thread.
constexpr std::size_t kMostWork = 20'000'000;  // Sightings and frames: about a gigabyte.
constexpr Nanos kLongEnoughAlone = 50 * kMillisecond;

class WaitFollower {
 public:
  WaitFollower(std::span<const Sample> waits, Profile& profile)
      : waits_(waits), history_(profile), profile_(profile) {}

  std::vector<FollowedStack> run() && {
    for (std::uint32_t i = 0; i < waits_.size(); ++i) {
      const Sample& wait = waits_[i];
      const Step first{.wait = i, .thread = profile_.key_of(wait.thread)};
      go_on(steps_.emplace_back(first), wait, wait.stack, static_cast<double>(wait.weight));
    }
    while (!open_.empty()) {
      std::map<std::pair<StackId, std::string>, Pool> pools;
      for (const Step* step : std::exchange(open_, {})) look_into(*step, pools);
      for (auto& entry : pools) share_out(entry.second);
    }
    if (has_done_enough())
      profile_.warnings.emplace_back(
          "--follow stopped early for some waits: choose a shorter time range");
    std::ranges::sort(done_, {}, [](const FollowedStack& each) {
      return std::pair{each.wait, each.stack};
    });
    return std::move(done_);
  }

 private:
  // A part of a wait, which was for `thread`.
  struct Step {
    std::uint32_t wait = 0;
    ThreadKey thread;
    const Step* before = nullptr;
    StackId stack{};  // So far.
    const Waker* waker = nullptr;
    TimeRange time{};
    double weight = 0;
  };
  struct Pool {
    std::vector<std::pair<const Step*, double>> unexplained;
    std::vector<Sighting> sightings;  // Weighed as their waits are.
  };

  [[nodiscard]] bool has_done_enough() const {
    return sightings_ + stacks_.frames_copied() > kMostWork;
  }

  StackId with_cause(StackId stack, const Waker& waker) {
    switch (waker.kind) {
      case WakerKind::kTimer:
        return stacks_.labelled(stack, "[timer]");
      case WakerKind::kDisk:
        return stacks_.labelled(stack, "[disk]");
      case WakerKind::kPeer:
        return stacks_.labelled(stack, "[peer " + std::string{peer_of(profile_, waker)} + "]");
      case WakerKind::kClient:
        return stacks_.labelled(stack, "[client]");
      case WakerKind::kOtherProcess:
        return stacks_.labelled(stack, "[another process]");
      case WakerKind::kFreeLock:
        return stacks_.labelled(stack, "[lock was free]");
      default:
        return waker.thread ? stack : stacks_.labelled(stack, kUnknownHolder);
    }
  }

  // `sample`, whose frames end `stack`, is what the step's thread did.
  void go_on(const Step& step, const Sample& sample, StackId stack, double weight) {
    const std::vector<WaitPart> parts = parts_of_wait(profile_, sample);
    if (parts.empty()) done_.push_back({step.wait, stack, weight});
    for (const auto& [waker, time, share] : parts) {
      Step next{step.wait, {}, &step, with_cause(stack, *waker), waker, time, weight * share};
      bool ends = !waker->thread || has_done_enough();
      if (waker->thread) {
        next.thread = profile_.key_of(*waker->thread);
        next.stack =
            stacks_.labelled(next.stack, waits_for_label(profile_.threads[raw(*waker->thread)]));
        int steps = 0;
        for (const Step* each = &step; each != nullptr; each = each->before) {
          ends |= each->thread == next.thread || ++steps > kMostSteps;  // The first is a deadlock.
        }
      }
      if (ends) {
        done_.push_back({step.wait, next.stack, next.weight});
      } else {
        open_.push_back(&steps_.emplace_back(next));
      }
    }
  }

  void go_on(const Step& step, const Sighting& seen, double weight) {
    const Sample& sample = *seen.sample;
    const StackId stack =
        sample.cut == 0 ? step.stack
                        : stacks_.labelled(step.stack, cut_label(profile_.cut_reasons[sample.cut]));
    const Sample part =
        sample.seen_after_us == 0 ? cut_to(sample, seen.time).value_or(sample) : sample;
    go_on(step, part, stacks_.joined(stack, sample.stack), weight);
  }

  void look_into(const Step& step, std::map<std::pair<StackId, std::string>, Pool>& pools) {
    if (has_done_enough()) return done_.push_back({step.wait, step.stack, step.weight});
    const Nanos length = step.time.to - step.time.from;
    const double density = step.weight / static_cast<double>(length);
    Nanos left = length;
    Pool own;
    for (Sighting seen : history_.within(step.thread, step.time)) {
      ++sightings_;
      if (!seen.is_exact) {
        seen.weight *= density;
        own.sightings.push_back(seen);
      } else if (const Nanos part = std::min(seen.time.to - seen.time.from, left); part > 0) {
        go_on(step, seen, density * static_cast<double>(part));
        left -= part;
      }
    }
    if (left == 0) return;
    own.unexplained.emplace_back(&step, density * static_cast<double>(left));
    if (left >= kLongEnoughAlone) return share_out(own);
    Pool& pool = pools[{step.stack, key_value(profile_, waits_[step.wait], GroupKey::kRequest)}];
    pool.unexplained.push_back(own.unexplained.front());
    pool.sightings.insert(pool.sightings.end(), own.sightings.begin(), own.sightings.end());
  }

  // Lays both lists end to end, so that each wait gets what was seen nearest to it.
  void share_out(const Pool& pool) {
    double wanted = 0, seen = 0;
    for (const auto& each : pool.unexplained) wanted += each.second;
    for (const Sighting& each : pool.sightings) seen += each.weight;
    // Beyond what chance explains, the thread had not begun, or did what was not recorded.
    const double explained = std::min(wanted, seen * (history_.is_whole() ? 5 : 1));
    auto sighting = pool.sightings.begin();
    double used = 0;  // Of that one.
    for (const auto& [step, weight] : pool.unexplained) {
      double left = explained > 0 ? weight * explained / wanted : 0;
      if (explained < wanted)
        done_.push_back({step->wait, stack_without_samples(*step), weight - left});
      while (left > 0) {
        const bool is_last = sighting + 1 == pool.sightings.end();
        const double room = sighting->weight * explained / seen - used;
        const double part = is_last ? left : std::clamp(room, 0.0, left);
        if (part > 0) go_on(*step, *sighting, part);
        left -= part;
        used += part;
        if (left > 0) ++sighting, used = 0;
      }
    }
  }

  StackId stack_without_samples(const Step& step) {
    const Waker& waker = *step.waker;
    const StackId own =
        waker.kind == WakerKind::kPeer ? profile_.stacks[raw(waker.stack)].parent : waker.stack;
    if (own == kEmptyStack) return stacks_.labelled(step.stack, "[not sampled]");
    return stacks_.joined(stacks_.labelled(step.stack, "[at the wake-up]"), own);
  }

  std::span<const Sample> waits_;
  ThreadHistory history_;
  Profile& profile_;
  std::deque<Step> steps_;
  std::vector<const Step*> open_;
  std::vector<FollowedStack> done_;
  StackAdder stacks_{profile_};
  std::size_t sightings_ = 0;
};

}  // namespace

std::vector<FollowedStack> follow_waits(std::span<const Sample> waits, Profile& profile) {
  return WaitFollower{waits, profile}.run();
}

}  // namespace jvmbpf
