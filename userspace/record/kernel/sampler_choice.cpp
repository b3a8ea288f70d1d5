#include "userspace/record/kernel/sampler_choice.h"

#include <fmt/core.h>

#include <cstdlib>

#include "userspace/record/kernel/perf_sample.h"

namespace jvmbpf {
namespace {

Result<Sampler> load_with_walker(const sampler_config& config, const SamplerNeeds& needs) {
  if (std::getenv("JVMBPF_PERF_COPY") != nullptr) {
    return Error{"JVMBPF_PERF_COPY is set"}.with_hint("unset it");
  }
  TRY(check_walker_version(needs.kernel));
  TRY_VALUE(sampler, Sampler::load(config, needs.follow_children));
  if (needs.tick_event) TRY(sampler.tick_programs(*needs.tick_event));
  return std::move(sampler);
}

}  // namespace

Result<Sampler> load_best_sampler(const sampler_config& config, const SamplerNeeds& needs) {
  auto sampler = load_with_walker(config, needs);
  if (sampler) return sampler;
  return Sampler::load_without_walker(config, needs.follow_children, sampler.error());
}

std::string describe_perf_copies(const Error& why_no_walker) {
  return fmt::format(
      "stacks come from perf's copies, which hold {} KB, cost more and serve only -e cpu, "
      "because {}",
      kPerfCopyBytes >> 10, why_no_walker.text());
}

}  // namespace jvmbpf
