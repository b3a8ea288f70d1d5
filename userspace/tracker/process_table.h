#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "userspace/system/sideband.h"
#include "userspace/tracker/address_space.h"

namespace jvmbpf {

struct SampledProcess;

// One program that a pid has run.
struct ProcessImage {
  Pid pid{};
  Pid parent{};
  Nanos started = 0;           // 0 if that was before we looked.
  std::optional<Nanos> ended;  // By an exec, or by its leader's exit.
  std::uint64_t identity = 0;  // sample_record::image, once a sample has shown it.
  std::string name;
  AddressSpace space;
  bool mappings_known = false;
  std::size_t mappings_at_snapshot = 0;
  Nanos snapshot_time = 0;  // When /proc was read for this image or for the one it was forked from.
  bool changed = false;     // Its mappings or name have, since the reader last looked.
  bool code_replaced = false;
  std::shared_ptr<SampledProcess> sampled;  // Null until its first sample.
};

// Follows processes by their events. One that was there before them is read from /proc when it is
// first needed, so idle processes cost nothing.
class ProcessTable {
 public:
  // No event tells of an unmapping. So when a process seems to have this many more mappings than
  // twice what /proc last showed, they are read again, and cost us no more than they cost it.
  static constexpr std::size_t kSpareMappings = 4096;

  void apply(const SidebandEvent& event);

  // The image that a sample was taken in. `identity` is 0 if the sample can't tell.
  ProcessImage& image_at(Pid pid, Nanos time, std::uint64_t identity);
  // Null for a pid that has had no event and no sample.
  ProcessImage* latest(Pid pid);
  // Reads the mappings from /proc, through the thread `task`. An exec since the last event would
  // give another program's, so apply the events up to now before using them.
  static void snapshot(ProcessImage& image, Pid task);

  // Visits each image, and forgets those for which `keep` is false.
  void sweep(const std::function<bool(ProcessImage&)>& keep);

 private:
  ProcessImage& start_image(Pid pid, Nanos time);
  void on_fork(Pid pid, Pid parent_pid, Nanos time);
  void on_exec(Pid pid, Nanos time);

  absl::flat_hash_map<Pid, std::vector<std::unique_ptr<ProcessImage>>> images_;  // Oldest first.
};

}  // namespace jvmbpf
