#pragma once

#include <span>
#include <vector>

#include "base/fd.h"
#include "base/mapped_memory.h"
#include "base/result.h"
#include "jvm-agent/method_table.h"
#include "userspace/events/event_request.h"
#include "userspace/events/methods/method_times.h"

namespace jvmbpf {

constexpr std::string_view kMethodEventPrefix = "java:";

// The recorder's end of jvm-agent/method_table.h. The JVM can write anything there at any time.
class ProbeTable {
 public:
  // Asks the agent for the probes of these `java:` events.
  static Result<ProbeTable> open(Pid pid, std::span<const EventRequest> events,
                                 bool may_deoptimise);

  // Often: lets more calls be reported, and notes new methods and compilations.
  void follow();
  void read_counts();
  void stop_counting() { header().generation = 0; }

  [[nodiscard]] std::uint32_t conditions() const { return header().conditions; }
  [[nodiscard]] std::string problem() const;
  // By slot.
  [[nodiscard]] const std::vector<MethodTimes>& methods() const { return methods_; }

 private:
  ProbeTable(Pid pid, Fd file, MappedMemory memory)
      : pid_(pid), file_(std::move(file)), memory_(std::move(memory)) {}
  [[nodiscard]] method_table::Header& header() const {
    return *memory_.data<method_table::Header>();
  }
  void add_allowance();
  void read_counts_of(std::size_t slot);

  Pid pid_;
  Fd file_;
  MappedMemory memory_;
  std::vector<MethodTimes> methods_;
  Nanos allowed_until_ = 0;
};

}  // namespace jvmbpf
