#pragma once

#include <absl/container/flat_hash_set.h>

#include <span>
#include <string>
#include <vector>

#include "base/frame_table.h"
#include "userspace/batch/batch.h"

namespace jvmbpf {

// Keeps what jvmbpf does on a program's threads out of the program's stacks: the agent's signal
// handler and callbacks, method probes, our BPF programs and the traps of our uprobes.
class OwnWork {
 public:
  explicit OwnWork(FrameTable& frames);

  // The stack to record, leaf first, valid until the next call. It is `[jvmbpf]` for our work.
  std::span<const FrameId> set_apart(StagedSample& sample, std::span<const FrameId> stack);
  // Call when the table of frames has been collected, since it reuses ids.
  void forget_frames() { owners_.clear(); }

 private:
  enum class Owner : std::uint8_t { kUnknown, kProgram, kKernel, kAgentHook, kJvmbpf };

  Owner owner_of(FrameId id);
  bool is_ours_in_kernel(std::string_view function);
  void find_own_programs();

  FrameTable& frames_;
  FrameId label_;
  absl::flat_hash_set<std::string> own_tags_;
  bool has_probes_ = false;
  std::vector<Owner> owners_;  // By FrameId.
  std::vector<FrameId> stack_;
};

}  // namespace jvmbpf
