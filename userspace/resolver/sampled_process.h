#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "userspace/batch/batch.h"
#include "userspace/batch/thread_naming.h"
#include "userspace/resolver/context_watch.h"
#include "userspace/runtimes/runtimes.h"
#include "userspace/system/cgroups.h"
#include "userspace/system/inner_threads.h"

namespace jvmbpf {

// What the reader keeps for a process image once it has been sampled.
struct SampledProcess {
  std::uint64_t key = 0;  // process_entry::process_key.
  std::shared_ptr<ProcessSlot> slot = std::make_shared<ProcessSlot>();
  bool is_only_expected = false;  // It is no part of the recording until it is sampled or adopted.
  Process description;
  bool description_changed = true;
  std::vector<CgroupMembership> cgroups;
  absl::flat_hash_map<Pid, SampledThread> threads;
  struct SeenVirtualThread {
    std::shared_ptr<ThreadSlot> slot;
    std::string name;
    Nanos last_seen = 0;
  };
  absl::flat_hash_map<std::uint64_t, SeenVirtualThread>
      virtual_threads;  // Of the last few seconds.
  Nanos last_sample = 0;
  std::uint32_t mount_namespace = 0;

  Runtimes runtimes;
  bool has_searched_program = false;  // For a runtime that is linked in.
  std::optional<InnerThreads> inner_threads;
  ContextWatch context;
  JitNames jit_names;
  Nanos next_look_for_names = 0;

  bool entry_outdated = true;  // The kernel side should hear of what we know now.
  Nanos published_at = 0;
  std::uint32_t version = 0;  // Of the entry that was published then.
  std::uint32_t first_version = 0;
  std::uint64_t generation = 0;
};

}  // namespace jvmbpf
