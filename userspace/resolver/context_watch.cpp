#include "userspace/resolver/context_watch.h"

#include <fcntl.h>

#include <algorithm>

#include "base/careful_io.h"
#include "base/clock.h"
#include "base/file.h"
#include "bpf/trace_context.h"
#include "symbolizer/elf/libc_roots.h"
#include "symbolizer/elf/thread_local.h"
#include "userspace/resolver/process_code.h"

namespace jvmbpf {

void ContextWatch::poll(ProcessImage& image, ProcessCode& code, Nanos time) {
  constexpr Nanos kLongestPause = 600 * kSecond;
  constexpr Nanos kPausePerWork = 500;
  if (image.ended || image.pid == Pid{}) return;
  const std::uint64_t known_at = context_.published_at;
  if (memory_) refresh();
  const bool is_due = time >= next_look_;
  const Nanos cpu_time = is_due ? now(CLOCK_THREAD_CPUTIME_ID) : 0;
  if (is_due && !memory_) look_for_mapping(image);
  SampledProcess& process = *image.sampled;
  if (context_.published_at != known_at) {
    if (!context_.service.empty()) process.description.service = context_.service;
    process.description_changed = true;
    pause_ = 0;
    if (!is_due) next_look_ = std::min(next_look_, time);
  }
  if (!is_due) return;
  if (context_.has_thread_contexts && place_.is_known == 0) look_for_variable(image, code);
  // A program publishes as it starts.
  pause_ = std::clamp(pause_ * 2, kSecond / 2, kLongestPause);
  if (image.started == 0 && !memory_) pause_ = std::max(pause_, kLongestPause / 10);
  next_look_ = time + std::max(pause_, kPausePerWork * (now(CLOCK_THREAD_CPUTIME_ID) - cpu_time));
}

void ContextWatch::look_for_mapping(const ProcessImage& image) {
  const auto maps = read_file_carefully(AT_FDCWD, proc_path(image.pid, "maps"), kDefaultReadLimit);
  const auto header = maps ? find_context_mapping(*maps) : std::nullopt;
  if (!header) return;
  if (auto memory = ProcessMemory::open(image.pid)) {
    memory_.emplace(std::move(*memory));
    header_ = *header;
    refresh();
  }
}

void ContextWatch::refresh() {
  if (auto context = read_published_context(*memory_, header_, context_.published_at))
    context_ = std::move(*context);
}

void ContextWatch::look_for_variable(ProcessImage& image, ProcessCode& code) {
  constexpr std::size_t kMostFiles = 1024;
  std::vector<Mapping*> mappings = image.space.current();
  std::erase_if(mappings, [](const Mapping* each) { return each->inode == 0; });
  mappings.resize(std::min(mappings.size(), kMostFiles));
  const bool has_musl =
      std::ranges::any_of(mappings, [](const Mapping* each) { return is_musl(each->path); });
  const auto program = read_link_carefully(AT_FDCWD, proc_path(image.pid, "exe"));
  for (Mapping* mapping : mappings) {
    const MappedFile* file = code.file_of(image, *mapping, image.pid);
    if (file == nullptr) continue;
    const auto elf = file->open_elf();
    const auto start = elf ? elf->load_bias(mapping->start, mapping->offset) : std::nullopt;
    if (!start) continue;
    const bool is_program = program && without_deleted_suffix(*program) == mapping->path;
    if (const auto place = find_thread_local({*elf, *start, is_program, has_musl}, *memory_,
                                             kThreadContextVariable)) {
      place_ = *place;
      image.sampled->entry_outdated = true;
      return;
    }
  }
}

std::shared_ptr<const Labels> ContextWatch::labels_of(const RawSample& sample) {
  if (place_.is_known == 0) return nullptr;
  trace_context waiting;
  const trace_context* context = sample.context;
  if (sample.thread_is_waiting && sample.position != nullptr &&
      read_trace_context(static_cast<const Memory*>(&*memory_), &place_,
                         sample.position->thread_pointer, &waiting) != 0) {
    context = &waiting;
  }
  if (context == nullptr) return nullptr;
  auto labels = jvmbpf::labels_of(*context, context_.keys, false);
  if (!labels) {
    refresh();
    labels = jvmbpf::labels_of(*context, context_.keys, true);
  }
  return std::make_shared<const Labels>(std::move(*labels));
}

}  // namespace jvmbpf
