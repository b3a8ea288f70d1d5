// What the agent hands to its probe: an empty function on which the recorder has a uprobe, so that
// the kernel side copies this and takes the calling thread's stack. bpf/agent_probe.bpf.c reads the
// first two fields.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jvmbpf::channel {

enum class ProbeKind : std::uint64_t {
  kHeap,
  kMonitor,
  kPark,
  kException,
  kMethod,
  kSpinBegin,  // These two are of spinning_waits.h.
  kSpinEnd,
};

struct ProbeCall {
  ProbeKind kind;
  std::uint64_t value;  // The sample's weight.
  // Nanoseconds, up to the call. For kHeap: the weak handle that follows the object, or else
  // kBeginsRegion and the number of its region of G1.
  std::uint64_t duration;
  // kHeap: the object's number in kSurvivors records, or 0. kMonitor: ObjectMonitor::_owner.
  // kSpinBegin and kSpinEnd: the start of their attempt, which pairs them.
  std::uint64_t id;
  char text[224];  // Modified UTF-8, ended by a zero. For a class, its signature.
};
static_assert(sizeof(ProbeCall) == 256);
constexpr std::uint64_t kBeginsRegion = std::uint64_t{1} << 63;

// A kSurvivors record is a u32 horizon and then u32 numbers. Of the objects numbered below the
// horizon, the collector has kept just these. It has yet to look at the others.
constexpr std::size_t kMaxFollowedObjects = 60'000;

}  // namespace jvmbpf::channel
