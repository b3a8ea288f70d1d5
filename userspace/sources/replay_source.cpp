#include "userspace/sources/replay_source.h"

#include <utility>

namespace jvmbpf {

bool ReplaySource::read(std::size_t /*byte_limit*/, const RecordHandler& handle) {
  if (rounds_.empty() || std::exchange(round_is_read_, true)) return false;
  current_ = std::move(rounds_.front());
  rounds_.pop_front();
  for (const auto& record : current_.records) handle(record);
  return true;
}

std::vector<SidebandEvent> ReplaySource::process_events() {
  return std::exchange(current_.events, {});
}

void ReplaySource::each_round(Batch& batch) {
  round_is_read_ = false;
  for (const auto& [cause, count] : std::exchange(current_.lost, {})) batch.lost[cause] += count;
}

}  // namespace jvmbpf
