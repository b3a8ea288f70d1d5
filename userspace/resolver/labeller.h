#pragma once

#include <cstdint>
#include <memory>

#include "userspace/resolver/sampled_process.h"
#include "userspace/sources/raw_sample.h"
#include "userspace/system/containers/container_index.h"
#include "userspace/tracker/process_table.h"

namespace jvmbpf {

// Says whose a sample is: its thread, process and cgroup, read while they are still there.
class Labeller {
 public:
  // A process's cgroup is named in `hierarchy` where it has one there.
  explicit Labeller(std::uint32_t hierarchy) : hierarchy_(hierarchy) {}

  // At the image's first sample.
  void describe(ProcessImage& image);
  // Puts the process in the batch, if there is news of it.
  static void announce(ProcessImage& image, Batch& batch);
  // Sets the sample's thread and labels.
  static void label(ProcessImage& image, const RawSample& raw_sample, StagedSample& out,
                    Batch& batch);
  static std::shared_ptr<ThreadSlot> virtual_thread(SampledProcess& process, VirtualThread thread,
                                                    Batch& batch);
  // A runtime's thread that may have had no sample. Null if it can't be found.
  static std::shared_ptr<ThreadSlot> inner_thread(SampledProcess& process, std::uint32_t inner_tid,
                                                  Batch& batch);

 private:
  static std::shared_ptr<ThreadSlot> thread_of(ProcessImage& image, const RawSample& raw_sample,
                                               Batch& batch);
  void name_container(SampledProcess& process);

  std::uint32_t hierarchy_;
  ContainerIndex containers_;
};

}  // namespace jvmbpf
