#pragma once

#include <memory>
#include <vector>

#include "userspace/record/events/collector.h"
#include "userspace/record/pipeline/naming_stage.h"
#include "userspace/record/pipeline/record_buffer.h"
#include "userspace/record/recorder.h"

namespace jvmbpf {

// The reader thread's loop: empties the ring, runs the collectors and feeds the naming thread.
class Reader {
 public:
  // `first` has what the collectors that are running already gave at their start.
  Reader(Session& session, Sideband& sideband, std::vector<Collector*> collectors,
         NamingStage& naming, Batch first)
      : session_(session),
        sideband_(sideband),
        collectors_(std::move(collectors)),
        naming_(naming),
        batch_(std::move(first)) {}

  Result<void> start(Collector& collector) { return collector.start(batch_); }
  // Returns when the recording ended.
  Nanos run(Nanos start, const RecordHooks& hooks);
  [[nodiscard]] std::uint64_t map_bytes() const;

 private:
  bool read_round();
  void take_readings(Nanos time);
  void end_chunk(Nanos time);
  Nanos end_file(Rotation& rotation);
  void review_rate(Rotation& rotation, Nanos time);

  Session& session_;
  Sideband& sideband_;
  std::vector<Collector*> collectors_;
  NamingStage& naming_;
  RecordBuffer records_;
  Batch batch_;
  sampler_counters counted_{};
  Nanos period_ = session_.options.period();
};

}  // namespace jvmbpf
