#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

// Who owns a process's resident memory, as docs/memory.md lists them.
namespace jvmbpf::owner {

constexpr std::string_view kHeap = "java heap";
constexpr std::string_view kCollectorTables = "collector tables";
constexpr std::string_view kMetaspace = "metaspace";
constexpr std::string_view kSharedClasses = "shared classes";
constexpr std::string_view kCodeCache = "code cache";
constexpr std::string_view kStacks = "thread stacks";
constexpr std::string_view kDirectBuffers = "direct buffers";
constexpr std::string_view kMallocInUse = "malloc in use";
constexpr std::string_view kMallocFree = "malloc free but kept";
constexpr std::string_view kFiles = "mapped files";
constexpr std::string_view kShared = "shared memory";
constexpr std::string_view kMappedAgain = "mapped again";
constexpr std::string_view kAnonymous = "other anonymous";
constexpr std::string_view kUnexplained = "unexplained";

// These grow in any healthy JVM, up to their maximum, as it touches what it has committed.
inline bool grows_by_first_touches(std::string_view name) {
  return name == kHeap || name == kCodeCache || name == kCollectorTables;
}

// The kernel can drop these, or they are no memory at all.
inline bool takes_no_room(std::string_view name) {
  return name == kFiles || name == kMappedAgain || name == kSharedClasses;
}

// Memory passes between these, so one has grown only if their sum has.
constexpr std::array kOfMalloc{kMallocInUse, kMallocFree, kDirectBuffers};

// How much of an owner's growth is growth of the process. `change_of` gives any owner's.
template <typename ChangeOf>
std::int64_t net_growth(std::string_view name, const ChangeOf& change_of) {
  if (grows_by_first_touches(name) || takes_no_room(name)) return 0;
  if (std::ranges::count(kOfMalloc, name) == 0) return change_of(name);
  std::int64_t sum = 0;
  for (const std::string_view each : kOfMalloc) sum += change_of(each);
  return std::min(sum, change_of(name));
}

// The options of `record` that tell why it grew.
inline std::string_view events_for(std::string_view name) {
  if (name == kHeap) return "-e live,holders";
  if (name == kMallocInUse || name == kDirectBuffers) return "-e rss -e leaks";
  return name == kMallocFree ? "-e malloc" : "-e rss";
}

constexpr std::string_view kGaugePrefix = "memory.of.";  // And then the owner.
// Goes with those of a process that began during the recording, while it is young.
constexpr const char* kGaugeStarting = "memory.starting";

}  // namespace jvmbpf::owner
