// The `malloc` and `leaks` events: keeps the hooks in every library, and their samples affordable.
#include <dlfcn.h>

#include "jvm-agent/allocation_hooks.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"

namespace jvmbpf::agent {
namespace {

constexpr std::uint64_t kMostSamplesPerSecond = 10'000;

std::span<ImportHook> family;
std::uint32_t asked_interval = 0;
std::uint32_t current_interval = 0;
std::int64_t counted_since = 0;

bool find_allocator() {
  const std::span<ImportHook> found = allocation_hooks();
  for (ImportHook& hook : found) {
    hook.original = ::dlsym(RTLD_DEFAULT, hook.name);
    if (hook.original == nullptr) return false;
  }
  family = found;
  return true;
}

bool start_allocations() {
  asked_interval = current_interval = control().allocation_interval;
  if (asked_interval == 0 || asked_interval > channel::kMaxAllocationInterval) return false;
  if (family.empty() && !find_allocator()) return false;
  control().allocation_probe = allocation_probe_address();
  track_frees((control().wanted & channel::kFrees) != 0);
  // Sampling comes second, so that no sampled block is freed by a library without hooks.
  install_hooks(family);
  set_sampling_interval(current_interval);
  counted_since = monotonic_time();
  return true;
}

// Each sample carries its own weight, so totals stay unbiased when the interval changes.
void limit_sampling_rate() {
  const std::int64_t elapsed = monotonic_time() - counted_since;
  if (elapsed < 50'000'000) return;
  counted_since += elapsed;
  std::uint64_t rate = samples_since_last_asked() * std::uint64_t{1'000'000'000} /
                       static_cast<std::uint64_t>(elapsed);
  std::uint32_t interval = current_interval;
  if (rate < kMostSamplesPerSecond / 4 && interval > asked_interval) interval /= 2;
  for (; rate > kMostSamplesPerSecond && interval <= channel::kMaxAllocationInterval / 2;
       rate /= 2) {
    interval *= 2;
    control().conditions |= channel::kAllocationsThinned;
  }
  if (interval != current_interval) set_sampling_interval(current_interval = interval);
}

}  // namespace

constinit const Feature kAllocationsFeature{
    .needed_for = channel::kAllocations | channel::kFrees,
    .set_callbacks = nullptr,
    .start = start_allocations,
    .catch_up =
        [](JNIEnv* /*env*/) {
          limit_sampling_rate();
          install_hooks(family);
        },
    .stop =
        [] {
          set_sampling_interval(0);
          if (!family.empty()) remove_hooks(family);
          track_frees(false);
        },
};

}  // namespace jvmbpf::agent
