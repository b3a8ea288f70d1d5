#pragma once

#include <deque>
#include <span>
#include <vector>

#include "userspace/sources/source.h"

namespace jvmbpf {

// Gives records and process events that it was given, as fast as they are read, and then ends the
// recording. It needs no privileges.
class ReplaySource : public Source {
 public:
  // What the reader gets in one round.
  struct Round {
    std::vector<SidebandEvent> events;
    std::vector<std::vector<std::byte>> records;
    Counts lost;
  };

  explicit ReplaySource(std::deque<Round> rounds) : rounds_(std::move(rounds)) {}

  [[nodiscard]] Result<SharedBpf> bpf() const override { return Error{"the samples are replayed"}; }
  bool read(std::size_t byte_limit, const RecordHandler& handle) override;
  std::vector<SidebandEvent> process_events() override;
  [[nodiscard]] bool has_ended() const override { return rounds_.empty(); }
  [[nodiscard]] SharedTables tables() override { return tables_.view(); }
  void each_round(Batch& batch) override;

 private:
  std::deque<Round> rounds_;
  Round current_;
  bool round_is_read_ = false;
  HostTables tables_;
};

}  // namespace jvmbpf
