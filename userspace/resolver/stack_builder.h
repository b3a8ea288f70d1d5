#pragma once

#include <string>
#include <vector>

#include "base/frame_table.h"
#include "symbolizer/unwind/host_walker.h"
#include "symbolizer/unwind/replay_folder.h"
#include "userspace/resolver/process_code.h"
#include "userspace/sources/raw_sample.h"

namespace jvmbpf {

struct StackOptions {
  std::uint32_t max_depth = DEFAULT_MAX_FRAMES;
  std::string cut_stack_directory;  // Where to save replay cases; empty for nowhere.
};

// Turns a record's raw frames into one stack: finishes the walk if the kernel could not, has the
// runtimes name their frames, and finds the file of each native one.
class StackBuilder {
 public:
  StackBuilder(StackOptions options, ProcessCode& code, FrameTable& frames);

  // Fills in the sites and the cut reason.
  void build(ProcessImage& image, const RawSample& sample, StagedSample& out);

 private:
  struct Job {
    ProcessImage& image;
    const sample_record& header;
    StagedSample& out;
  };
  // True if it did.
  bool cut_at_replaced_code(const Job& job);
  // Gives sample_record::epoch.
  std::uint64_t finish_walk(const Job& job, const RawSample& sample);
  void add_native_site(const Job& job, const raw_frame& frame);
  void add_sites(const Job& job);

  const StackOptions options_;
  ProcessCode& code_;
  FrameTable& frames_;
  HostWalker walker_;
  ReplayFolder cut_stacks_{options_.cut_stack_directory};
  WalkedStack walked_;
  std::vector<FrameId> named_frames_;
  FrameId unknown_code_, gap_;
};

}  // namespace jvmbpf
