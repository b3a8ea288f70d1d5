#include "userspace/sink/site_namer.h"

#include <algorithm>

#include "symbolizer/elf/libc_roots.h"
#include "userspace/system/kernel_names.h"
#include "userspace/tracker/mapped_files.h"

namespace jvmbpf {

SiteNamer::SiteNamer(FrameTable& frames)
    : frames_(frames),
      kernel_(frames, open_kernel_names()),
      own_work_(frames),
      jit_(frames.intern({.name = "[jit]", .kind = FrameKind::kC2, .flags = kFrameUnnamed})) {}

std::span<const FrameId> SiteNamer::frames_in_file(const Site& site, Nanos time) {
  MappedFile& file = *site.file;
  if (!file.module) {
    const Fd no_root;
    file.module = NativeModule::open(file.duplicate_fd(), file.path,
                                     file.root ? *file.root : no_root, frames_);
    open_files_.insert(&file);
  }
  file.module_used = time;
  return file.module->frames_at(FileOffset{site.value});
}

std::span<const FrameId> SiteNamer::name(StagedSample& sample) {
  stack_.clear();
  const JitNames& jit_names = sample.thread->process->jit_names;
  for (const Site& site : sample.sites) {
    const VirtAddr address{site.value};
    switch (site.kind) {
      case Site::Kind::kNamed:
        stack_.push_back(static_cast<FrameId>(site.value));
        break;
      case Site::Kind::kKernel:
        stack_.push_back(kernel_.frame_at(address));
        break;
      case Site::Kind::kGenerated:
        stack_.push_back(jit_names.frame_at(address, sample.time + sample.duration).value_or(jit_));
        break;
      case Site::Kind::kFile:
        for (const FrameId frame : frames_in_file(site, sample.time)) stack_.push_back(frame);
        break;
    }
  }
  if (sample.cut_reason.empty()) name_libc_roots(stack_, frames_);
  if (!sample.in_scheduler) return own_work_.set_apart(sample, stack_);
  const auto outermost = std::find_if(stack_.rbegin(), stack_.rend(), [&](FrameId id) {
    const Frame& frame = frames_[id];
    return frame.kind == FrameKind::kKernel &&
           (frame.name == "schedule" || frame.name == "__schedule" ||
            frame.name == "schedule_tail");
  });
  const auto first = outermost == stack_.rend() ? stack_.begin() : outermost.base();
  return own_work_.set_apart(sample, std::span{first, stack_.end()});
}

void SiteNamer::keep_within_budget() {
  constexpr std::size_t kBudget = std::size_t{32} << 20;
  // Loading again every second what is in use would cost more than the memory is worth.
  constexpr Nanos kInUse = 5 * kSecond;
  std::vector<MappedFile*> files{open_files_.begin(), open_files_.end()};
  std::ranges::sort(files, std::greater{}, &MappedFile::module_used);
  std::size_t total = 0;
  for (MappedFile* file : files) {
    if (!file->module) continue;
    total += file->module->memory_bytes();
    if (total > kBudget && file->module_used < files.front()->module_used - kInUse) {
      file->module->release_memory();
    }
  }
}

}  // namespace jvmbpf
