#pragma once

#include <cstdint>

#include "userspace/record/kernel/sampler.h"
#include "userspace/record/kernel/table_store.h"
#include "userspace/record/pipeline/sampled_process.h"
#include "userspace/record/process/mapped_files.h"
#include "userspace/record/process/process_table.h"

namespace jvmbpf {

// Knows what code lies at a process's addresses and how to unwind it, and keeps the kernel side
// told.
class ProcessCode {
 public:
  explicit ProcessCode(Sampler& sampler) : sampler_(sampler), tables_(sampler.tables()) {}

  // Null for generated code. `task` is a thread of the process.
  MappedFile* file_of(ProcessImage& image, Mapping& mapping, Pid task);
  stop_reason find_rule(ProcessImage& image, Pid task, VirtAddr pc, Nanos time, unwind_rule& rule);
  void publish(ProcessImage& image);

  [[nodiscard]] std::vector<std::shared_ptr<MappedFile>> sweep(Nanos time) {
    return files_.sweep(time);
  }

 private:
  [[nodiscard]] std::uint32_t directory_of(const SampledProcess& process,
                                           const Mapping& mapping) const;

  Sampler& sampler_;
  TableStore tables_;
  MappedFiles files_;
  std::uint32_t version_ = 0;
};

}  // namespace jvmbpf
