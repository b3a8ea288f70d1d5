#include "userspace/sources/sampler_choice.h"

#include <cstdlib>

#include "userspace/system/kernel_freeze.h"

namespace jvmbpf {
namespace {

Result<std::unique_ptr<Sampler>> load_with_walker(const sampler_config& config,
                                                  const SamplerNeeds& needs) {
  if (std::getenv("JVMBPF_PERF_COPY") != nullptr) {
    return Error{"JVMBPF_PERF_COPY is set"}.with_hint("unset it");
  }
  TRY(check_user_reads_are_safe());
  TRY_VALUE(sampler, Sampler::load(config, needs.follow_children, std::nullopt));
  // A trial takes time, and only an old verifier is in doubt.
  if (needs.tick_event || config.has_task_helpers == 0) TRY(sampler->try_walker(needs.tick_event));
  return std::move(sampler);
}

}  // namespace

Result<std::unique_ptr<Sampler>> load_best_sampler(sampler_config config,
                                                   const SamplerNeeds& needs) {
  config.has_task_helpers = has_task_helpers() ? 1 : 0;
  auto walking = load_with_walker(config, needs);
  if (walking) return walking;
  return Sampler::load(config, needs.follow_children, walking.error());
}

}  // namespace jvmbpf
