#include "jvm-agent/sample_distances.h"

#include <atomic>
#include <numbers>

#include "jvm-agent/scramble.h"
#include "jvm-agent/vm.h"
#include "jvm-agent/vm_structs.h"

namespace jvmbpf::agent {
namespace {

constexpr int kRandomBits = 26;  // As many as the JVM uses.

std::atomic<std::uint32_t> mean_distance;
std::atomic<std::uint64_t> distances_drawn;
std::uintptr_t distance_offset = 0;
// The JVM's tables don't list that field, so it is written only once it has been recognised.
std::atomic<bool> offset_is_confirmed;

// The exponential distance for a uniform number of kRandomBits. Each squaring gives one more bit of
// the logarithm, for which there is no libm.
double distance_for(std::uint64_t random) {
  double x = (1 << kRandomBits) / (static_cast<double>(random) + 1);
  double log2 = 0;
  for (double bit = 1; bit > 1e-6; bit /= 2, x *= x) {
    for (; x >= 2; x /= 2) log2 += bit;
  }
  return log2 * std::numbers::ln2 * mean_distance + 1;
}

// Null if it is unknown.
std::uint64_t* own_distance() {
  if (distance_offset == 0) return nullptr;
  auto* thread = static_cast<char*>(::pthread_getspecific(vm.thread_key));
  return thread != nullptr ? reinterpret_cast<std::uint64_t*>(thread + distance_offset) : nullptr;
}

// Whether it is what ThreadHeapSampler's constructor draws there, by one step of drand48.
bool is_first_draw(const std::uint64_t* distance) {
  const std::uint64_t seed = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(distance));
  const double expected = distance_for((seed * 0x5'deec'e66d + 0xb) << 16 >> (64 - kRandomBits));
  const double error = static_cast<double>(*distance) - expected;
  const double tolerance = mean_distance / 500.0;  // Its logarithm is from a table.
  return expected > 10 * tolerance + 100 && error < tolerance + 1 && -error < tolerance + 1;
}

void draw_distance() {
  if (std::uint64_t* distance = offset_is_confirmed ? own_distance() : nullptr) {
    const std::uint64_t random = scramble(++distances_drawn) >> (64 - kRandomBits);
    *distance = static_cast<std::uint64_t>(distance_for(random));
  }
}

}  // namespace

void start_sample_distances(std::uint32_t interval) {
  mean_distance = interval;
  if (vm.libjvm == nullptr || !vm.has_thread_key) return;
  // The sampler follows this field, and begins with its distance.
  const std::uintptr_t before = VmStructs{vm.libjvm}.offset("Thread", "_allocated_bytes");
  if (before != 0) distance_offset = before + sizeof(jlong);
}

void draw_first_distance() {
  if (!offset_is_confirmed) {
    const std::uint64_t* distance = own_distance();
    if (distance != nullptr && is_first_draw(distance)) offset_is_confirmed = true;
  }
  draw_distance();
}

// After a large object, heap_weights.cpp allows for the JVM's own way of drawing.
void draw_next_distance(std::uint64_t size) {
  if (size < mean_distance / 16) draw_distance();
}

}  // namespace jvmbpf::agent
