#pragma once

#include <array>
#include <string>
#include <vector>

#include "userspace/query/jvm_activity.h"
#include "userspace/query/own_code.h"

namespace jvmbpf {

enum class PauseCause : std::uint8_t {
  kLateThread,
  kWork,
  kNoCpu,
  kThrottled,
  kPageFaults,
  kSwap,
  kLogWrite,
  kPerfDataWrite,
  kUnexplained
};
constexpr std::size_t kPauseCauses = raw(PauseCause::kUnexplained) + 1;
// As a key of JSON.
const char* pause_cause_key(PauseCause cause);

struct LongPause {
  const Span* stop = nullptr;
  bool is_collection = false;
  std::array<Nanos, kPauseCauses> times{};  // They add up to its duration.
  const Sample* late = nullptr;             // Of the thread that was last seen to hold it up.

  [[nodiscard]] Nanos time_of(PauseCause cause) const { return times.at(raw(cause)); }
};

// Splits each safepoint of at least 20 ms by what the JVM's threads were seen to do in it. The
// longest come first.
std::vector<LongPause> explain_long_pauses(const Profile& profile, const JvmActivity& jvm);

// "290 ms waiting for thread main to stop, in shop.Sum.loop; 20.1 ms the collector's work".
std::string describe_causes(const Profile& profile, const LongPause& pause, const OwnCode& own);

}  // namespace jvmbpf
