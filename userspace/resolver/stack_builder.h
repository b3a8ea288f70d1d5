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
// runtime name its frames, and finds the file of each native one.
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
  // False if the stack must end here.
  bool add_frames(const Job& job, std::span<const raw_frame> frames, bool walked_in_kernel);
  bool add_native_frame(const Job& job, const raw_frame& frame, bool walked_in_kernel);
  WalkResult finish_walk(const Job& job, const RawSample& sample);

  const StackOptions options_;
  ProcessCode& code_;
  FrameTable& frames_;
  HostWalker walker_;
  ReplayFolder cut_stacks_{options_.cut_stack_directory};
  std::vector<FrameId> named_frames_;
  FrameId unknown_code_, gap_;
};

}  // namespace jvmbpf
