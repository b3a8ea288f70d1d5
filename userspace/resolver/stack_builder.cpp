#include "userspace/resolver/stack_builder.h"

#include <algorithm>

#include "base/clock.h"
#include "userspace/sources/perf_copy_rules.h"

namespace jvmbpf {
namespace {

// Opens the process's memory only if the walk asks for any.
class LazyMemory final : public Memory {
 public:
  explicit LazyMemory(const ProcessImage& image) : image_(image) {}
  bool read(VirtAddr address, void* out, std::size_t size) const override {
    if (image_.ended) return false;
    const Runtime* runtime = image_.sampled->runtime.get();
    if (const Memory* open = runtime != nullptr ? runtime->open_memory() : nullptr) {
      return open->read(address, out, size);
    }
    if (!memory_) memory_.emplace(ProcessMemory::open(image_.pid));
    return *memory_ && (*memory_)->read(address, out, size);
  }

 private:
  const ProcessImage& image_;
  mutable std::optional<Result<ProcessMemory>> memory_;
};

void look_for_perf_map(ProcessImage& image, Nanos time, FrameTable& frames) {
  SampledProcess& process = *image.sampled;
  if (process.perf_map || time < process.next_perf_map_try || image.ended) return;
  process.next_perf_map_try = time + 200 * kMillisecond;
  if (auto map = PerfMap::open(image.pid, frames)) {
    process.perf_map = std::make_shared<PerfMap>(std::move(*map));
    process.description_changed = true;
  }
}

// Whether the walk was cut only because the stack is larger than a copy can be.
bool ran_off_copy(const RawSample& sample, const WalkResult& walk) {
  constexpr std::uint64_t kLargestFrame = 1 << 20;
  const bool is_full = sample.has(SAMPLE_COPY_IS_PARTIAL) ||
                       sample.stack.size() == std::size_t{MAX_STACK_PAGES} * 4096;
  const std::uint64_t end = sample.header->stack_start + sample.stack.size();
  return is_full && walk.stop != STOP_ROOT && walk.stop != STOP_TOO_DEEP &&
         raw(walk.unreadable_at) - end < kLargestFrame;
}

}  // namespace

StackBuilder::StackBuilder(StackOptions options, ProcessCode& code, FrameTable& frames)
    : options_(std::move(options)),
      code_(code),
      frames_(frames),
      unknown_code_(frames.intern({.name = "[unknown]", .flags = kFrameUnnamed})),
      gap_(frames.intern({.name = "[missing frames]", .flags = kFrameUnnamed})) {}

bool StackBuilder::add_native_frame(const Job& job, const raw_frame& frame, bool walked_in_kernel) {
  const VirtAddr address{std::uint64_t{frame.address} - ((frame.flags & FRAME_EXACT_PC) ? 0 : 1)};
  Mapping* mapping = job.image.space.find(address, job.out.time);
  if (mapping == nullptr) {
    job.out.sites.push_back(Site::named(unknown_code_));
    return true;
  }
  if (MappedFile* file = code_.file_of(job.image, *mapping, Pid{job.header.tid})) {
    job.out.sites.push_back(Site::in_file(*file, mapping->offset_of(address)));
  } else {
    look_for_perf_map(job.image, job.out.time, frames_);
    job.out.sites.push_back(Site::generated(address));
  }
  if (walked_in_kernel && mapping->replaced_code &&
      (mapping->first_version == 0 || mapping->first_version > job.header.version)) {
    job.out.cut_reason = "code replaced";  // It was unwound by the table of what lay here before.
    return false;
  }
  return true;
}

bool StackBuilder::add_frames(const Job& job, std::span<const raw_frame> frames,
                              bool walked_in_kernel) {
  Runtime* runtime = job.image.sampled->runtime.get();
  for (const raw_frame& frame : frames) {
    if (frame.kind == FRAME_NATIVE) {
      if (!add_native_frame(job, frame, walked_in_kernel)) return false;
    } else if (frame.kind == FRAME_GAP) {
      job.out.sites.push_back(Site::named(gap_));
      job.out.cut_reason = cut_reason(static_cast<stop_reason>(frame.detail));
    } else if (runtime != nullptr) {
      named_frames_.clear();
      runtime->name(frame, job.header, named_frames_);
      for (const FrameId id : named_frames_) job.out.sites.push_back(Site::named(id));
    } else {
      job.out.sites.push_back(Site::named(unknown_code_));
    }
  }
  return true;
}

WalkResult StackBuilder::finish_walk(const Job& job, const RawSample& sample) {
  ProcessImage& image = job.image;
  const sample_record& header = *sample.header;
  const RuleLookup find_rule = [&](VirtAddr pc, unwind_rule& rule) {
    const stop_reason stop =
        code_.find_rule(image, Pid{header.tid}, pc, static_cast<Nanos>(header.time), rule);
    if (sample.has(SAMPLE_COPIED_BY_PERF)) forget_slots_below_sp(rule);
    return stop;
  };
  const StackCopy stack{VirtAddr{header.stack_start}, sample.stack};
  const LazyMemory memory{image};
  walk_position start = *sample.position;
  WalkInput input{.start = start,
                  .stack = sample.thread_is_waiting ? static_cast<const Memory&>(memory) : stack,
                  .process = memory,
                  .find_rule = find_rule,
                  .max_depth = options_.max_depth - header.user_depth,
                  .thread_is_stopped = sample.thread_is_waiting,
                  // The kernel side has a cache of its own, and leaves few walks to the host.
                  .process_key = sample.has(SAMPLE_COPIED_BY_PERF) ? image.sampled->key : 0};
  if (Runtime* runtime = image.sampled->runtime.get()) {
    if (const auto passed = runtime->prepare_walk(start, input)) {
      job.out.sites.push_back(Site::named(*passed));
    }
  }
  WalkResult result = walker_.run(input);
  cut_stacks_.save_if_cut(input, result);
  if (ran_off_copy(sample, result)) result.stop = STOP_NEEDS_TABLE;
  return result;
}

void StackBuilder::build(ProcessImage& image, const RawSample& sample, StagedSample& out) {
  const Job job{image, *sample.header, out};
  out.sites.reserve(sample.kernel_frames.size() + sample.user_frames.size() * 3 / 2);
  for (const std::uint64_t address : sample.kernel_frames) {
    out.sites.push_back(Site::kernel(VirtAddr{address - (out.sites.empty() ? 0 : 1)}));
  }
  if (sample.kernel_frames.size() == MAX_KERNEL_FRAMES) out.cut_reason = "kernel stack too deep";

  auto stop = static_cast<stop_reason>(sample.header->stop);
  if (!add_frames(job, sample.user_frames, true)) return;
  if (sample.position != nullptr) {
    WalkResult rest = finish_walk(job, sample);
    sample_record header = *sample.header;
    if (sample.has(SAMPLE_COPIED_BY_PERF) && image.sampled->runtime) {
      header.epoch = image.sampled->runtime->check_late_walk(out.time, rest);
    }
    add_frames({image, header, out}, rest.frames, false);
    stop = rest.stop;
  }
  if (stop == STOP_ROOT) return;
  if (sample.has(SAMPLE_IN_EXEC) && !sample.kernel_frames.empty() &&
      out.sites.size() <= sample.kernel_frames.size() + 1) {
    // The old program is gone and the new one has not begun: the system call is the whole stack.
    out.sites.resize(sample.kernel_frames.size(), Site::named(unknown_code_));
    return;
  }
  const bool is_past_perf_copy = stop == STOP_NEEDS_TABLE && sample.has(SAMPLE_COPIED_BY_PERF);
  out.cut_reason = is_past_perf_copy ? "deeper than perf's copy" : cut_reason(stop);
  if (out.sites.empty()) out.sites.push_back(Site::named(unknown_code_));
}

}  // namespace jvmbpf
