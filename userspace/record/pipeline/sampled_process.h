#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "userspace/record/agent/api_spans.h"
#include "userspace/record/jvm/jvm.h"
#include "userspace/record/pipeline/batch.h"
#include "userspace/record/pipeline/unloading_watch.h"
#include "userspace/record/process/inner_threads.h"
#include "userspace/record/target/cgroups.h"

namespace jvmbpf {

// What the reader keeps for a process image once it has been sampled.
struct SampledProcess {
  struct SampledThread {
    std::shared_ptr<ThreadSlot> slot;
    std::uint32_t start = 0;  // sample_record::thread_start.
    std::array<char, 16> comm{};
    std::string name;
    Nanos name_expires = 0;
    Nanos first_sample = 0;
    Nanos last_sample = 0;
  };

  std::uint64_t key = 0;  // process_entry::process_key.
  std::shared_ptr<ProcessSlot> slot = std::make_shared<ProcessSlot>();
  Process description;
  bool description_changed = true;
  std::vector<CgroupMembership> cgroups;
  absl::flat_hash_map<Pid, SampledThread> threads;
  Nanos last_sample = 0;
  std::uint32_t mount_namespace = 0;

  bool maps_libjvm = false;
  std::unique_ptr<Jvm> jvm;
  ApiSpanReader api_spans;
  std::optional<InnerThreads> inner_threads;
  std::shared_ptr<PerfMap> perf_map;
  Nanos next_perf_map_try = 0;

  bool entry_outdated = true;  // The kernel side should hear of what we know now.
  Nanos published_at = 0;

  UnloadingWatch unloading;  // For the samples that perf has copied.
};

}  // namespace jvmbpf
