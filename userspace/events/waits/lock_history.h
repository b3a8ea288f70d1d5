#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "userspace/batch/held_files.h"

namespace jvmbpf {

struct HandingThread {
  Pid tid{};
  Pid inner_tid{};
  std::uint64_t virtual_id = 0;

  auto operator<=>(const HandingThread&) const = default;
};

struct LockWaitFacts {
  Pid inner_tid{};  // The waiter's.
  std::uint64_t lock = 0;
  TimeRange time;
  bool has_acquired = false;  // At the end of that time.
};

// The recent releases of one lock. The time between two belongs to the thread that made the later.
class LockHistory {
 public:
  struct Hold {
    TimeRange time;
    enum Kind : std::uint8_t { kKnown, kUnknown, kNotReleasedYet, kFree } kind = kUnknown;
    HandingThread holder{};
    std::shared_ptr<const StagedSample> stack{};  // Of a release by that thread.
    std::uint32_t share = 1;                      // As Waker::share.
  };

  void add(Nanos time, const HandingThread& holder) { releases_.push_back({time, holder}); }
  // The lock may have had another address until then.
  void doubt_until(Nanos time) { doubted_until_ = time; }
  // Holds shorter than `long_hold` have a stack only now and then, which stands for the others.
  void add_stack(Nanos time, StagedSample stack, Nanos long_hold);
  // Gives how many releases are left.
  std::size_t forget_before(Nanos time);

  // At most kMostWakers, in time order. Releases before `whole_since` may be missing.
  [[nodiscard]] std::vector<Hold> holds_in(const LockWaitFacts& wait, Nanos whole_since) const;

 private:
  struct Release {
    Nanos time;
    HandingThread holder;
    std::shared_ptr<const StagedSample> stack{};
  };
  [[nodiscard]] Hold hold_at(Nanos moment, const LockWaitFacts& wait, Nanos whole_since) const;

  Nanos doubted_until_ = 0;
  std::deque<Release> releases_;
  std::map<HandingThread, Release> last_short_;
};

}  // namespace jvmbpf
