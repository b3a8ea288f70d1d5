#pragma once

#include <cstdint>

#include "userspace/resolver/sampled_process.h"
#include "userspace/resolver/table_store.h"
#include "userspace/sources/source.h"
#include "userspace/tracker/mapped_files.h"
#include "userspace/tracker/process_table.h"

namespace jvmbpf {

// Knows what code lies at a process's addresses and how to unwind it, and keeps the kernel side
// told.
class ProcessCode {
 public:
  ProcessCode(Source& source, MappedFiles& files)
      : source_(source), tables_(source.tables()), files_(files) {}

  // Null for generated code. `task` is a thread of the process.
  MappedFile* file_of(ProcessImage& image, Mapping& mapping, Pid task);
  stop_reason find_rule(ProcessImage& image, Pid task, VirtAddr pc, Nanos time, unwind_rule& rule);
  void publish(ProcessImage& image);
  // That takes no room for mappings. Its next sample brings a stack copy, and has them published.
  void publish_without_code(ProcessImage& image);
  [[nodiscard]] std::uint64_t generation() const { return tables_.generation(); }
  [[nodiscard]] bool was_withdrawn(const SampledProcess& process) const {
    return process.generation != generation();
  }
  [[nodiscard]] static bool has_mappings_to_publish(ProcessImage& image);

  [[nodiscard]] std::vector<std::shared_ptr<MappedFile>> sweep(Nanos time) {
    return files_.sweep(time);
  }

 private:
  void load_tables_ahead(ProcessImage& image);
  void publish(ProcessImage& image, const std::vector<Mapping*>& mappings);
  [[nodiscard]] std::uint32_t directory_of(const SampledProcess& process,
                                           const Mapping& mapping) const;

  Source& source_;
  TableStore tables_;
  MappedFiles& files_;
  std::uint32_t version_ = 0;
};

}  // namespace jvmbpf
