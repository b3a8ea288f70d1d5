#pragma once

#include <optional>
#include <string>

#include "userspace/record/kernel/kernel_support.h"
#include "userspace/record/kernel/sampler.h"

namespace jvmbpf {

struct SamplerNeeds {
  bool follow_children = false;
  std::optional<EventId> tick_event;  // The id of `cpu`, if that is recorded.
  KernelVersion kernel = running_kernel_version();
};

// With the BPF walker where that is safe and the kernel accepts it, unless JVMBPF_PERF_COPY is set.
Result<Sampler> load_best_sampler(const sampler_config& config, const SamplerNeeds& needs);

// Tells the user what it means to have no walker.
std::string describe_perf_copies(const Error& why_no_walker);

}  // namespace jvmbpf
