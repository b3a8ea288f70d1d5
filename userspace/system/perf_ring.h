#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/mapped_memory.h"
#include "base/result.h"

namespace jvmbpf {

// A perf event of one CPU, and the buffer of its records.
class PerfRing {
 public:
  struct Record {
    perf_event_header header;
    std::string_view body;
  };

  // `data_bytes` is a power of two. `epoll` gets readable whenever a quarter of that has come.
  static Result<PerfRing> open(perf_event_attr attributes, int cpu, std::size_t data_bytes,
                               const Fd& epoll);

  // The oldest record. It is valid until pop(), which takes it away.
  std::optional<Record> front();
  void pop();

  [[nodiscard]] int fd() const { return event_.get(); }
  [[nodiscard]] std::size_t memory_bytes() const { return memory_.size(); }

 private:
  PerfRing(Fd event, MappedMemory memory) : event_(std::move(event)), memory_(std::move(memory)) {}

  Fd event_;
  MappedMemory memory_;
  std::size_t front_bytes_ = 0;
  std::string unwrapped_;  // A record that goes on at the start of the buffer.
};

}  // namespace jvmbpf
