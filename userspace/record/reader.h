#pragma once

#include <optional>
#include <vector>

#include "userspace/record/hooks.h"
#include "userspace/record/record_backlog.h"
#include "userspace/resolver/resolver.h"
#include "userspace/sink/naming_stage.h"
#include "userspace/sources/source.h"
#include "userspace/system/end_watch.h"
#include "userspace/system/short_turns.h"

namespace jvmbpf {

// The reader thread's loop: empties the source, runs the collectors and feeds the naming thread.
class Reader {
 public:
  // The collectors are running, and `first` has what they gave at their start.
  Reader(Source& source, SampledProcesses& processes, Resolver& resolver,
         std::vector<Collector*> collectors, NamingStage& naming, Batch first, Nanos period)
      : source_(source),
        processes_(processes),
        resolver_(resolver),
        collectors_(std::move(collectors)),
        naming_(naming),
        batch_(std::move(first)),
        wanted_period_(period),
        period_(period) {}

  // Returns when the recording has ended and is written.
  Result<void> run(Nanos start, std::optional<Nanos> duration, EndWatch& end_watch,
                   const RecordHooks& hooks, ShortTurns& turns);

 private:
  bool read_round(ShortTurns& turns);
  void take_readings(Nanos time);
  void submit(std::optional<ChunkEnd> end);
  Nanos end_file(Rotation& rotation);
  void review_rate(Rotation& rotation, Nanos time);
  void follow_period();
  Result<void> finish(ShortTurns& turns, bool is_whole_run);
  [[nodiscard]] std::uint64_t map_bytes() const;

  Source& source_;
  SampledProcesses& processes_;
  Resolver& resolver_;
  std::vector<Collector*> collectors_;
  NamingStage& naming_;
  RecordBacklog backlog_;
  Batch batch_;
  std::uint64_t lost_to_full_rings_ = 0;
  Nanos wanted_period_, period_;  // The kernel may allow less than is wanted.
};

}  // namespace jvmbpf
