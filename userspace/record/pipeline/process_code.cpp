#include "userspace/record/pipeline/process_code.h"

#include "base/clock.h"
#include "base/thread_work.h"

namespace jvmbpf {
namespace {

static_assert(AddressSpace::kMaxMappings <= MAX_MAPPINGS);

bool is_generated(const Mapping& mapping) {
  if (mapping.file) return mapping.file->kind == MappedFile::Kind::kGenerated;
  // Anonymous huge pages have an inode.
  return mapping.inode == 0 ? mapping.path != "[vdso]" : mapping.path == "/anon_hugepage";
}

// Until its exec, a JVM's child is in Java code that keeps no frame pointers.
bool is_fork_of_a_jvm(const SampledProcess& process) { return process.maps_libjvm && !process.jvm; }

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
  if (is_generated(mapping)) {
    if (!process.jvm || process.jvm->layout() != nullptr) return DIRECTORY_FRAME_POINTERS;
    // A JIT that keeps no frame pointers leaves a stale one, which would skip frames.
    return process.jvm->is_starting() ? DIRECTORY_MISSING : DIRECTORY_UNWALKED_JAVA;
  }
  if (!mapping.file) return DIRECTORY_MISSING;
  if (mapping.file->kind == MappedFile::Kind::kUnreadable) return DIRECTORY_UNREADABLE_FILE;
  return tables_.directory_of(*mapping.file);
}

stop_reason ProcessCode::find_rule(ProcessImage& image, Pid task, VirtAddr pc, Nanos time,
                                   unwind_rule& rule) {
  Mapping* mapping = image.space.find(pc, time);
  if (mapping == nullptr) return STOP_NO_MAPPING;
  MappedFile* file = file_of(image, *mapping, task);
  const std::uint32_t directory = directory_of(*image.sampled, *mapping);
  if (file == nullptr) {
    rule.cfa = CFA_NO_TABLE;
    return directory == DIRECTORY_FRAME_POINTERS && !is_fork_of_a_jvm(*image.sampled)
               ? STOP_NONE
               : STOP_JAVA_OFF;
  }
  if (directory == DIRECTORY_UNREADABLE_FILE) return STOP_NO_TABLE;
  if (directory != mapping->published_directory) image.sampled->entry_outdated = true;
  const stop_reason stop = tables_.find_rule(*file, mapping->offset_of(pc), rule);
  if (directory != tables_.directory_of(*file)) image.sampled->entry_outdated = true;
  return stop;
}

void ProcessCode::publish(ProcessImage& image) {
  SampledProcess& process = *image.sampled;
  const std::span<Mapping> mappings = image.space.current();
  const auto [shared, first] = tables_.allocate_mappings(mappings.size());
  process_entry entry{.generation = tables_.generation(),
                      .image = image.identity,
                      .process_key = process.key,
                      .version = ++version_,
                      .first_mapping = first,
                      .mappings = static_cast<__u32>(mappings.size())};
  const bool has_unwalked_java = is_fork_of_a_jvm(process);
  for (std::size_t i = 0; i < mappings.size(); ++i) {
    Mapping& mapping = mappings[i];
    if (mapping.first_version == 0) mapping.first_version = entry.version;
    mapping.published_directory = has_unwalked_java && is_generated(mapping)
                                      ? std::uint32_t{DIRECTORY_UNWALKED_JAVA}
                                      : directory_of(process, mapping);
    shared[i] = {raw(mapping.start), raw(mapping.end), raw(mapping.offset),
                 mapping.published_directory,
                 mapping.file ? TableStore::chunks_of(*mapping.file) : 0};
  }
  if (process.jvm) process.jvm->fill(entry);
  if (entry.signal_mode == SIGNAL_JAVA && !sampler_.allow_signals_after_system_calls()) {
    entry.signal_mode = SIGNAL_NEVER;
  }
  // If this fails, the process has gone, or its samples go on bringing stack copies.
  static_cast<void>(sampler_.publish(image.pid, entry));
  process.entry_outdated = false;
  process.published_at = now();
}

}  // namespace jvmbpf
