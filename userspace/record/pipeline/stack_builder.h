#pragma once

#include <vector>

#include "base/frame_table.h"
#include "symbolizer/unwind/host_walker.h"
#include "symbolizer/unwind/replay_folder.h"
#include "userspace/record/kernel/raw_sample.h"
#include "userspace/record/options.h"
#include "userspace/record/pipeline/process_code.h"

namespace jvmbpf {

// Turns a record's raw frames into one stack: finishes the walk if the kernel could not, names the
// Java frames, and finds the file of each native one.
class StackBuilder {
 public:
  StackBuilder(const RecordOptions& options, ProcessCode& code, FrameTable& frames);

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

  const RecordOptions& options_;
  ProcessCode& code_;
  FrameTable& frames_;
  HostWalker walker_;
  ReplayFolder cut_stacks_{options_.cut_stack_directory};
  std::vector<FrameId> java_frames_;
  FrameId unknown_code_, gap_, flush_stub_;
};

}  // namespace jvmbpf
