#pragma once

#include <absl/container/flat_hash_set.h>

#include <span>
#include <vector>

#include "base/frame_table.h"
#include "symbolizer/kernel/kernel_symbols.h"
#include "userspace/batch/batch.h"
#include "userspace/sink/own_work.h"

namespace jvmbpf {

// Names kernel, native and generated code, and keeps the memory that takes within a budget.
class SiteNamer {
 public:
  explicit SiteNamer(FrameTable& frames);

  // Leaf first. Valid until the next call.
  std::span<const FrameId> name(StagedSample& sample);

  KernelSymbols& kernel() { return kernel_; }
  void forget(MappedFile& file) { open_files_.erase(&file); }
  void forget_frames() { own_work_.forget_frames(); }
  void keep_within_budget();

 private:
  std::span<const FrameId> frames_in_file(const Site& site, Nanos time);

  FrameTable& frames_;
  KernelSymbols kernel_;
  OwnWork own_work_;
  FrameId jit_;
  absl::flat_hash_set<MappedFile*> open_files_;
  std::vector<FrameId> stack_;
};

}  // namespace jvmbpf
