#include "userspace/watch/cpu_budget.h"

#include <fmt/core.h>

#include <algorithm>

namespace jvmbpf {
namespace {

// Reading a new program's symbols is a burst that no frequency would change. So the start is not
// judged, and one window alone decides nothing.
constexpr Nanos kBudgetWindow = 5 * kSecond;
constexpr int kWindowsToLower = 2;
constexpr int kWindowsToRaise = 12;
constexpr double kRoomToDouble = 0.45;

}  // namespace

std::optional<RateChange> CpuBudget::review(Nanos time, Nanos cpu_time) {
  if (!window_start_) window_start_ = time;
  const Nanos length = time - *window_start_;
  if (length < kBudgetWindow) return std::nullopt;
  window_start_ = time;
  const auto before = std::exchange(cpu_time_at_start_, cpu_time);
  if (!before) return std::nullopt;
  const double used = static_cast<double>(cpu_time - *before) / static_cast<double>(length) / cpus_;
  windows_over_ = used > share_ ? windows_over_ + 1 : 0;
  windows_under_ = used < share_ * kRoomToDouble ? windows_under_ + 1 : 0;
  if (windows_over_ >= kWindowsToLower) return lower(used);
  if (windows_under_ >= kWindowsToRaise) return raise(used);
  return std::nullopt;
}

std::optional<RateChange> CpuBudget::lower(double used) {
  windows_over_ = 0;
  const std::string cause =
      fmt::format("jvmbpf used {:.2g}% of the machine's CPU, over its budget of {:g}%", 100 * used,
                  100 * share_);
  if (frequency_ == 1) {
    if (std::exchange(said_lowest_, true)) return std::nullopt;
    return RateChange{kSecond, cause +
                                   ", and is at 1 Hz already; give other events a higher min= "
                                   "or every=, or raise --cpu-budget"};
  }
  const double factor = std::max(0.8 * share_ / used, 0.25);
  const std::uint32_t lowered = std::max(static_cast<std::uint32_t>(frequency_ * factor), 1U);
  return RateChange{kSecond / lowered,
                    fmt::format("{}, so it lowered the frequency from {} to {} Hz", cause,
                                std::exchange(frequency_, lowered), lowered)};
}

std::optional<RateChange> CpuBudget::raise(double used) {
  windows_under_ = 0;
  if (frequency_ == wanted_) return std::nullopt;
  said_lowest_ = false;
  const std::uint32_t raised = std::min(frequency_ * 2, wanted_);
  return RateChange{
      kSecond / raised,
      fmt::format("jvmbpf used {:.2g}% of the machine's CPU, so it raised the frequency from {} to "
                  "{} Hz",
                  100 * used, std::exchange(frequency_, raised), raised)};
}

}  // namespace jvmbpf
