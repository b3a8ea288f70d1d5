#pragma once

#include <cstdint>
#include <limits>

#include "base/result.h"
#include "userspace/batch/batch.h"

namespace jvmbpf {

// Adds one kind of thing to a recording. It is made ready by its factory, which does all that is
// slow or likely to fail, and runs on the reader thread, which it must never hold up.
class Collector {
 public:
  virtual ~Collector() = default;

  virtual Result<void> start(Batch& /*batch*/) { return {}; }
  // The recording's two ends, for one that reads totals: others may take seconds to start or to
  // finish. Both must be quick.
  virtual void count_from(Nanos /*start*/) {}
  virtual void count_until(Nanos /*end*/, Batch& /*batch*/) {}
  // Ten times a second or more.
  virtual void each_round(Batch& /*batch*/) {}
  // For one that can't wait for the usual round.
  [[nodiscard]] virtual Nanos wants_round_by() const { return std::numeric_limits<Nanos>::max(); }
  // Just before a chunk of the file ends, about once a second, and before the last one.
  virtual void each_chunk(Nanos /*time*/, Batch& /*batch*/) {}
  // After each_chunk(), when `watch` ends a file and goes on. A sample that is held for long must
  // be written in each file, or its frames may be collected.
  virtual void end_file(Batch& /*batch*/) {}
  // `watch` has changed the time between ticks.
  virtual void set_period(Nanos /*period*/, Batch& /*batch*/) {}
  // Records that it has sent are still delivered after this, and then comes finish().
  virtual void stop() {}
  virtual void finish(Nanos /*end*/, Batch& /*batch*/) {}

  [[nodiscard]] virtual std::uint64_t map_bytes() const { return 0; }
};

}  // namespace jvmbpf
