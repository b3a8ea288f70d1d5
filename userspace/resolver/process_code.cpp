#include "userspace/resolver/process_code.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <vector>

#include "base/clock.h"
#include "base/thread_work.h"

namespace jvmbpf {
namespace {

// The kernel side's room for mappings is shared by all processes. Of one that has many, it gets
// only those that walks have needed, and the host finishes the walks that reach another.
std::vector<Mapping*> mappings_for_kernel(AddressSpace& space) {
  constexpr std::size_t kMostUnwalked = 1024;
  constexpr std::size_t kMostWalked = MAX_MAPPINGS / 4;
  std::vector<Mapping*> mappings = space.current();
  // Its search takes the sign of a difference, and so would put [vsyscall] below all else.
  std::erase_if(mappings, [](const Mapping* mapping) { return raw(mapping->start) > INT64_MAX; });
  if (mappings.size() <= kMostUnwalked) return mappings;
  std::erase_if(mappings, [](const Mapping* mapping) { return mapping->last_walked == 0; });
  if (mappings.size() > kMostWalked) {
    std::ranges::sort(mappings, std::greater{}, &Mapping::last_walked);
    mappings.resize(kMostWalked);
    std::ranges::sort(mappings, {}, &Mapping::start);
  }
  return mappings;
}

bool is_generated(const Mapping& mapping) {
  if (mapping.file) return mapping.file->kind == MappedFile::Kind::kGenerated;
  // Anonymous huge pages have an inode.
  return mapping.inode == 0 ? mapping.path != "[vdso]" : mapping.path == "/anon_hugepage";
}

}  // namespace

MappedFile* ProcessCode::file_of(ProcessImage& image, Mapping& mapping, Pid task) {
  const bool tries_again = mapping.open_again_at != 0 && now() >= mapping.open_again_at;
  if (tries_again || (!mapping.file && !is_generated(mapping))) {
    const TimeoutWatch timeouts;
    mapping.file = files_.open(task, image.sampled->mount_namespace, mapping);
    if (mapping.file->kind == MappedFile::Kind::kUnreadable && task != image.pid && !image.ended) {
      // It may be only the thread that has gone.
      mapping.file = files_.open(image.pid, image.sampled->mount_namespace, mapping);
    }
    const bool may_pass =
        mapping.file->kind == MappedFile::Kind::kUnreadable && timeouts.has_seen_one();
    mapping.open_again_at = may_pass ? now() + kSecond : 0;
    image.sampled->entry_outdated = true;
  }
  return is_generated(mapping) ? nullptr : mapping.file.get();
}

std::uint32_t ProcessCode::directory_of(const SampledProcess& process,
                                        const Mapping& mapping) const {
  if (is_generated(mapping)) return process.runtimes.generated_code_directory();
  if (!mapping.file) return DIRECTORY_MISSING;
  if (mapping.file->kind == MappedFile::Kind::kUnreadable) return DIRECTORY_UNREADABLE_FILE;
  return tables_.directory_of(*mapping.file);
}

stop_reason ProcessCode::find_rule(ProcessImage& image, Pid task, VirtAddr pc, Nanos time,
                                   unwind_rule& rule) {
  Mapping* mapping = image.space.find(pc, time);
  if (mapping == nullptr) return STOP_NO_MAPPING;
  mapping->last_walked = time;
  MappedFile* file = file_of(image, *mapping, task);
  const std::uint32_t directory = directory_of(*image.sampled, *mapping);
  if (file == nullptr) {
    rule.cfa = CFA_NO_TABLE;
    rule.flags = directory == DIRECTORY_TRAMPOLINES ? RULE_TRAMPOLINE : 0;
    return directory == DIRECTORY_FRAME_POINTERS || directory == DIRECTORY_TRAMPOLINES
               ? STOP_NONE
               : STOP_JAVA_OFF;
  }
  if (directory == DIRECTORY_UNREADABLE_FILE) return STOP_NO_TABLE;
  if (directory != mapping->published_directory) image.sampled->entry_outdated = true;
  const stop_reason stop = tables_.find_rule(*file, mapping->offset_of(pc), rule);
  if (directory != tables_.directory_of(*file)) image.sampled->entry_outdated = true;
  return stop;
}

bool ProcessCode::has_mappings_to_publish(ProcessImage& image) {
  // Publishing takes time by the mapping. This keeps it to a small share of the reader's.
  constexpr Nanos kPausePerMapping = 5000;
  const Nanos pause = static_cast<Nanos>(image.space.size()) * kPausePerMapping;
  if (now() < image.sampled->published_at + pause) return false;
  return std::ranges::any_of(mappings_for_kernel(image.space), [&](const Mapping* mapping) {
    return mapping->last_version != image.sampled->version;
  });
}

// Only the kernel side can step from Go's system stack to the goroutine, so it gets the tables of
// the runtime and of the vDSO before a walk misses them.
void ProcessCode::load_tables_ahead(ProcessImage& image) {
  const std::vector<Mapping*> mappings = image.space.current();
  const auto load = [&](const Mapping& mapping) {
    unwind_rule rule{};
    find_rule(image, image.pid, mapping.start, now(), rule);
  };
  if (mappings.empty() || image.ended) return;
  load(*mappings.front());
  MappedFile* program = mappings.front()->file.get();
  if (program == nullptr || (program->table && program->table->chunks_needed_ahead().empty()))
    return;
  for (const Mapping* mapping : mappings) {
    if (mapping->path == "[vdso]") load(*mapping);
  }
}

void ProcessCode::publish(ProcessImage& image) {
  if (image.sampled->version == 0) load_tables_ahead(image);
  publish(image, mappings_for_kernel(image.space));
  image.sampled->entry_outdated = false;
}

void ProcessCode::publish_without_code(ProcessImage& image) {
  publish(image, {});
  image.sampled->entry_outdated = true;
}

void ProcessCode::publish(ProcessImage& image, const std::vector<Mapping*>& mappings) {
  SampledProcess& process = *image.sampled;
  const auto [index, entry, shared] = tables_.allocate_process(mappings.size());
  entry.image = image.identity;
  entry.published_at = static_cast<__u64>(now());
  entry.process_key = process.key;
  entry.version = ++version_;
  for (std::size_t i = 0; i < mappings.size(); ++i) {
    Mapping& mapping = *mappings[i];
    if (mapping.first_version == 0) mapping.first_version = entry.version;
    mapping.last_version = entry.version;
    mapping.published_directory = directory_of(process, mapping);
    shared[i] = {raw(mapping.start), raw(mapping.end), raw(mapping.offset),
                 mapping.published_directory,
                 mapping.file ? TableStore::chunks_of(*mapping.file) : 0};
  }
  entry.trace_context = process.context.place();
  process.runtimes.fill(entry);
  // Last, since what the pid had before may still lead to this place.
  std::atomic_ref{entry.pid}.store(raw(image.pid), std::memory_order_release);
  source_.publish(image.pid, index);
  if (process.first_version == 0) process.first_version = entry.version;
  process.version = entry.version;
  process.generation = entry.generation;
  process.published_at = now();
}

}  // namespace jvmbpf
