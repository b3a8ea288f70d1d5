#include "userspace/runtimes/hotspot/timers/tick_weights.h"

#include <algorithm>

namespace jvmbpf {
namespace {

constexpr Nanos kLongestTick = 3600 * kSecond;
// On a crowded CPU threads tend to start just after a tick, and are found less often. Beyond this,
// the time is that of threads which no timer reaches, and must not go to the stacks of others.
constexpr Nanos kKernelTicksPerFirstTick = 4;

}  // namespace

std::vector<Nanos> TickWeights::weigh(std::span<const channel::Tick> ticks, Nanos used,
                                      const std::function<bool(std::uint32_t)>& has_ended) {
  used_ = std::max(used_, used);
  std::vector<Nanos> weights;
  weights.reserve(ticks.size());
  Nanos first_ticks = 0;
  for (const channel::Tick& tick : ticks) {
    weights.push_back(tick.first_run != 0 ? tick.first_run * channel::kFirstTickUnit
                                          : std::min(tick.periods * period_, kLongestTick));
    given_ += weights.back();
    if (tick.first_run == 0) continue;
    ++first_ticks;
    // A short-lived thread has no timer while it starts and ends, which can be most of its time.
    allowance_ += has_ended(tick.tid) ? std::max<Nanos>(kernel_tick_ - weights.back(), 0)
                                      : kKernelTicksPerFirstTick * kernel_tick_;
  }
  if (first_ticks == 0) return weights;

  const Nanos share = std::clamp<Nanos>(unseen(), 0, allowance_) / first_ticks;
  allowance_ -= share * first_ticks;
  given_ += share * first_ticks;
  for (std::size_t i = 0; i < ticks.size(); ++i) {
    if (ticks[i].first_run == 0) continue;
    remainder_ += weights[i] + share;
    weights[i] = remainder_ / period_ * period_;
    remainder_ -= weights[i];
  }
  return weights;
}

}  // namespace jvmbpf
