#pragma once

#include <array>
#include <string>

#include "userspace/query/selection.h"

namespace jvmbpf {

// Where the time of the calls that `--during` chose went, apart from their stacks.
struct DuringSummary {
  std::size_t calls = 0;
  std::size_t named = 0;  // Whatever their length.
  std::size_t without_thread = 0;
  Nanos time = 0;  // That of a call inside another counts once.
  Nanos longest = 0;
  Nanos gc_pauses = 0;
  std::size_t requests = 0;         // Among the calls.
  Nanos unread = 0;                 // Of their time, that before the server read them.
  Nanos elsewhere = 0;              // And that for which no thread is known.
  std::array<Nanos, 4> by_state{};  // By ThreadState; all 0 unless `wall` is shown.
  // The part of the wait for a CPU that fell in seconds in which the cgroup was at its limit.
  Nanos throttled = 0;
};

// Of a selection with `--during`.
DuringSummary summarise_during(const Selection& selection);

}  // namespace jvmbpf
