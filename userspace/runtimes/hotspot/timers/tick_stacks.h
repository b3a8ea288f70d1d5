#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "jvm-agent/timer_records.h"
#include "symbolizer/hotspot/naming/java_namer.h"
#include "symbolizer/hotspot/running_jvm.h"
#include "symbolizer/stitch/agent_namer.h"
#include "symbolizer/unwind/host_walker.h"
#include "userspace/batch/batch.h"
#include "userspace/tracker/address_space.h"
#include "userspace/tracker/mapped_files.h"

namespace jvmbpf {

// Makes the stacks of one JVM's ticks: native frames from the agent's copy of the stack, and below
// them Java frames from its answer. The references must outlive it, and `files` also the samples.
class TickStacks {
 public:
  TickStacks(Pid pid, std::uint32_t max_depth, AgentFeed& feed, MappedFiles& files,
             FrameTable& frames);

  // Lets it tell which inlined method was running. Without this, that time stays with the
  // compiled method.
  void read_code_of(const RunningJvm& jvm);
  // Call before each group of ticks, once all of them have been taken.
  void begin_batch();
  // Fills in the sites and the cut reason of `sample`, which has its time.
  void build(const channel::Tick& tick, std::string_view stack, StagedSample& sample);

 private:
  void read_mappings();
  Mapping* mapping_at(VirtAddr address);
  stop_reason find_rule(VirtAddr pc, unwind_rule& rule);
  WalkResult walk(const channel::Tick& tick, std::string_view stack, const hotspot_layout* jvm,
                  std::uint32_t max_depth);
  // The methods of the top physical Java frame, leaf first. None if that can't be read.
  std::vector<FrameId> top_java_frame(const channel::Tick& tick, std::string_view stack,
                                      std::size_t frames_above);
  // Adds the frames down to the first of generated code, whose address it leaves in `generated`.
  stop_reason walk_native(const channel::Tick& tick, std::string_view stack, StagedSample& sample,
                          VirtAddr& generated);
  void add_unnamed(std::string_view name, FrameKind kind, StagedSample& sample);

  Pid pid_;
  std::uint32_t max_depth_;
  AgentFeed& feed_;
  MappedFiles& files_;
  FrameTable& frames_;
  AgentNamer namer_;
  HostWalker walker_;
  struct ReadableJvm {
    const Memory& memory;
    hotspot_layout layout;
    JavaNamer namer;
  };
  std::optional<ReadableJvm> jvm_;
  std::vector<Mapping> mappings_;  // Sorted.
  Nanos mappings_read_ = 0;
};

}  // namespace jvmbpf
