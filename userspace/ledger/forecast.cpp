#include "userspace/ledger/forecast.h"

#include "base/units.h"
#include "userspace/profile/memory_owners.h"

namespace jvmbpf {

std::optional<double> seconds_to_fill(std::uint64_t room, const Ledger& first, const Ledger& last) {
  constexpr double kLeastGrowth = 1 << 20;  // Less is noise, and would fill any room some day.
  constexpr double kFurthest = 365 * 86'400;
  const auto growth_of = [&](std::string_view name) {
    return static_cast<double>(last.of(name)) - static_cast<double>(first.of(name));
  };
  const auto growth_after = [&](double seconds) {
    const double times = seconds / to_seconds(last.time - first.time);
    double bounded = 0, other = 0;
    for (const auto& [name, bytes] : last.owners) {
      if (last.maximum.contains(name)) {
        bounded += std::min(std::max(growth_of(name), 0.0) * times,
                            static_cast<double>(std::max(last.maximum.at(name), bytes) - bytes));
      } else if (!owner::takes_no_room(name)) {
        other += growth_of(name);
      }
    }
    return bounded + (other < kLeastGrowth ? 0 : other * times);
  };
  double early = 0, late = kFurthest;
  if (growth_after(late) <= static_cast<double>(room)) return std::nullopt;
  while (late - early > 0.1) {
    const double middle = (early + late) / 2;
    (growth_after(middle) > static_cast<double>(room) ? late : early) = middle;
  }
  return late;
}

}  // namespace jvmbpf
