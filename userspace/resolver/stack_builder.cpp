#include "userspace/resolver/stack_builder.h"

#include <algorithm>

#include "base/clock.h"
#include "symbolizer/unwind/instruction_of.h"
#include "userspace/sources/perf_copy_rules.h"

namespace jvmbpf {
namespace {

// Opens the process's memory only if the walk asks for any.
class LazyMemory final : public Memory {
 public:
  explicit LazyMemory(const ProcessImage& image) : image_(image) {}
  bool read(VirtAddr address, void* out, std::size_t size) const override {
    if (image_.ended) return false;
    if (const Memory* open = image_.sampled->runtimes.open_memory()) {
      return open->read(address, out, size);
    }
    if (!memory_) memory_.emplace(ProcessMemory::open(image_.pid));
    return *memory_ && (*memory_)->read(address, out, size);
  }

 private:
  const ProcessImage& image_;
  mutable std::optional<Result<ProcessMemory>> memory_;
};

void look_for_jit_names(ProcessImage& image, Nanos time, FrameTable& frames) {
  SampledProcess& process = *image.sampled;
  JitNames& names = process.jit_names;
  if (names.perf_map || time < process.next_look_for_names || image.ended) return;
  process.next_look_for_names = time + 200 * kMillisecond;
  if (auto map = PerfMap::open(image.pid, frames)) {
    names.perf_map = std::make_shared<PerfMap>(std::move(*map));
    process.description_changed = true;
  }
  for (const Mapping* mapping : image.space.current()) {
    if (names.dump || !is_jit_dump(mapping->path)) continue;
    if (auto file = open_regular(map_file_path(image.pid, mapping->start, mapping->end))) {
      auto memory = ProcessMemory::open(image.pid);
      names.dump = std::make_shared<JitDump>(
          std::move(*file), memory ? std::make_unique<ProcessMemory>(std::move(*memory)) : nullptr,
          frames);
      if (!names.perf_map) {
        process.description.notes.emplace_back(
            "its jitdump names code only once it is written, which Node does 2 MB at a time; a "
            "perf map, as with node --perf-basic-prof, names all");
      }
      process.description_changed = true;
    }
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

// An entry that is published before a process's first sample goes to whatever it runs by then.
bool has_earlier_programs_entry(const ProcessImage& image, const sample_record& sample) {
  const std::uint32_t first = image.sampled->first_version;
  return image.started != 0 && sample.version != 0 && (first == 0 || sample.version < first) &&
         (sample.flags & SAMPLE_IN_EXEC) == 0;
}

}  // namespace

StackBuilder::StackBuilder(StackOptions options, ProcessCode& code, FrameTable& frames)
    : options_(std::move(options)),
      code_(code),
      frames_(frames),
      unknown_code_(frames.intern({.name = "[unknown]", .flags = kFrameUnnamed})),
      gap_(frames.intern({.name = "[missing frames]", .flags = kFrameUnnamed})) {}

// From there on, the kernel side went by the table of what lay at the address before.
bool StackBuilder::cut_at_replaced_code(const Job& job) {
  const SampledProcess& process = *job.image.sampled;
  if (job.header.version == process.version && !process.entry_outdated) return false;
  const bool is_all_replaced = has_earlier_programs_entry(job.image, job.header);
  if (is_all_replaced) walked_.heap_frames = {};
  const auto last = std::ranges::find_if(walked_.frames, [&](const raw_frame& frame) {
    if (is_all_replaced) return true;
    const Mapping* mapping = frame.kind == FRAME_NATIVE
                                 ? job.image.space.find(instruction_of(frame), job.out.time)
                                 : nullptr;
    return mapping != nullptr && mapping->replaced_code &&
           (mapping->first_version == 0 || mapping->first_version > job.header.version);
  });
  if (last == walked_.frames.end()) return false;
  walked_.frames.erase(last + 1, walked_.frames.end());
  walked_.stop = STOP_BAD_FRAME;
  return true;
}

void StackBuilder::add_native_site(const Job& job, const raw_frame& frame) {
  const VirtAddr address = instruction_of(frame);
  Mapping* mapping = job.image.space.find(address, job.out.time);
  if (mapping == nullptr) {
    job.out.sites.push_back(Site::named(unknown_code_));
  } else if (MappedFile* file = code_.file_of(job.image, *mapping, Pid{job.header.tid})) {
    job.out.sites.push_back(Site::in_file(*file, mapping->offset_of(address)));
  } else {
    look_for_jit_names(job.image, job.out.time, frames_);
    job.out.sites.push_back(Site::generated(address));
  }
}

void StackBuilder::add_sites(const Job& job) {
  Runtimes& runtimes = job.image.sampled->runtimes;
  for (const raw_frame& frame : walked_.frames) {
    if (frame.kind == FRAME_NATIVE) {
      add_native_site(job, frame);
    } else if (frame.kind == FRAME_NAMED) {
      job.out.sites.push_back(Site::named(static_cast<FrameId>(frame.address)));
    } else if (frame.kind == FRAME_GAP) {
      job.out.sites.push_back(Site::named(gap_));
      job.out.cut_reason = cut_reason(static_cast<stop_reason>(frame.detail));
    } else if (!runtimes.empty()) {
      named_frames_.clear();
      runtimes.name(frame, job.header, named_frames_);
      for (const FrameId id : named_frames_) job.out.sites.push_back(Site::named(id));
    } else {
      job.out.sites.push_back(Site::named(unknown_code_));
    }
  }
}

std::uint64_t StackBuilder::finish_walk(const Job& job, const RawSample& sample) {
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
  WalkInput input{
      .start = start,
      .stack = sample.thread_is_waiting ? static_cast<const Memory&>(memory) : stack,
      .process = memory,
      .find_rule = find_rule,
      .max_depth = options_.max_depth - static_cast<std::uint32_t>(sample.user_frames.size()),
      .thread_is_stopped = sample.thread_is_waiting,
      // The kernel side has a cache of its own, and leaves few walks to the host.
      .process_key = sample.has(SAMPLE_COPIED_BY_PERF) ? image.sampled->key : 0};
  Runtimes& runtimes = image.sampled->runtimes;
  if (const auto passed = runtimes.prepare_walk(start, input)) {
    walked_.frames.push_back({raw(*passed), FRAME_NAMED, 0, 0});
  }
  WalkResult rest = walker_.run(input);
  cut_stacks_.save_if_cut(input, rest);
  if (ran_off_copy(sample, rest)) rest.stop = STOP_NEEDS_TABLE;
  const std::uint64_t epoch = sample.has(SAMPLE_COPIED_BY_PERF)
                                  ? runtimes.check_late_walk(job.out.time, rest)
                                  : header.epoch;
  walked_.frames.insert(walked_.frames.end(), rest.frames.begin(), rest.frames.end());
  walked_.stop = rest.stop;
  if (sample.thread_is_waiting) walked_.heap_frames = rest.heap_frames;
  return epoch;
}

void StackBuilder::build(ProcessImage& image, const RawSample& sample, StagedSample& out) {
  sample_record header = *sample.header;
  const Job job{image, header, out};
  out.sites.reserve(sample.kernel_frames.size() + sample.user_frames.size() * 3 / 2);
  for (const std::uint64_t address : sample.kernel_frames) {
    out.sites.push_back(Site::kernel(VirtAddr{address - (out.sites.empty() ? 0 : 1)}));
  }
  if (sample.kernel_frames.size() == MAX_KERNEL_FRAMES) out.cut_reason = "kernel stack too deep";

  walked_.frames.assign(sample.user_frames.begin(), sample.user_frames.end());
  walked_.heap_frames = sample.heap_frames;
  walked_.space = &image.space;
  walked_.stop = static_cast<stop_reason>(header.stop);
  const bool met_replaced_code = cut_at_replaced_code(job);
  if (sample.position != nullptr && !met_replaced_code) header.epoch = finish_walk(job, sample);
  image.sampled->runtimes.place_frames(sample, walked_);
  add_sites(job);
  if (met_replaced_code) {
    out.cut_reason = "code replaced";
    return;
  }
  const stop_reason stop = walked_.stop;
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
