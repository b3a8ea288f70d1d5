#pragma once

// What a thread that is off its CPU waits for, by its stack.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "userspace/profile/profile.h"

namespace jvmbpf {

enum class WaitKind : std::uint8_t {
  kUnknown,
  kPark,
  kSleep,
  kCondition,
  kLock,
  kPermit,
  kLatch,
  kJoin,
  kFuture,
  kQueueTake,
  kQueuePut,
  kAccept,
  kSelect,
  kConnect,
  kSocketRead,
  kSocketWrite,
  kNameLookup,
  kFile,
  kPipe,
  kChild,
  kJvm,
  kGil,
};

// "a lock", "a future".
std::string_view describe(WaitKind kind);

// Without what `--follow` added, and without a label at its leaf.
StackId own_part_of(const Profile& profile, StackId stack);

// It borrows the profile.
class WaitKinds {
 public:
  explicit WaitKinds(const Profile& profile)
      : profile_(profile), by_frame_(profile.frames.size()) {}

  // The outermost call that tells, below the last frame that is not the platform's: a queue's
  // `take`, and not the condition or the futex by which it waits.
  WaitKind of(StackId stack);

 private:
  struct Clue {
    WaitKind kind = WaitKind::kUnknown;
    bool is_caller = false;
  };

  const Profile& profile_;
  std::vector<std::optional<Clue>> by_frame_;
};

}  // namespace jvmbpf
