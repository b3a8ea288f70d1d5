#pragma once

#include <optional>
#include <string>

#include "userspace/sources/sampler.h"
#include "userspace/system/kernel_support.h"

namespace jvmbpf {

struct SamplerNeeds {
  bool follow_children = false;
  std::optional<EventId> tick_event;  // The id of `cpu`, if that is recorded.
};

// With the BPF walker where that is safe and the kernel accepts it, unless JVMBPF_PERF_COPY is set.
Result<std::unique_ptr<Sampler>> load_best_sampler(sampler_config config,
                                                   const SamplerNeeds& needs);

}  // namespace jvmbpf
