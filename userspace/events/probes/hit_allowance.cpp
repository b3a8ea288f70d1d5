#include "userspace/events/probes/hit_allowance.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace jvmbpf {
namespace {

// A uprobe's trap takes microseconds, sampled or not.
constexpr std::uint64_t kUprobeHitsPerSecond = 10'000;
constexpr std::uint64_t kUprobeBurst = 250'000;

}  // namespace

HitAllowance HitAllowance::for_uprobes() { return {kUprobeHitsPerSecond, kUprobeBurst}; }

bool HitAllowance::is_spent(std::uint64_t hits, std::size_t busy_cpus) {
  const Nanos time = now();
  if (began_at_ == 0) began_at_ = checked_at_ = time - 1;
  const double seconds = static_cast<double>(time - std::exchange(checked_at_, time)) / kSecond;
  const auto fresh = static_cast<double>(hits - std::exchange(hits_, hits));
  const double allowed =
      seconds * per_second_ * static_cast<double>(std::max<std::size_t>(busy_cpus, 1));
  ahead_ = std::max(0.0, ahead_ + fresh - allowed);
  return ahead_ > burst_;
}

std::string HitAllowance::detach_note(const std::string& label) const {
  return fmt::format(
      "{} was detached after {:.1f} s and {} hits, since it was slowing the target. Nothing later "
      "was counted; probe a function that is called less often",
      label, static_cast<double>(checked_at_ - began_at_) / kSecond, hits_);
}

}  // namespace jvmbpf
