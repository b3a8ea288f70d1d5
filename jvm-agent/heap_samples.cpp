// The `alloc` event from JDK 11 on. The JVM samples by moving a TLAB's end, so compiled code and
// escape analysis stay as they are.
#include "jvm-agent/live_objects.h"
#include "jvm-agent/probe.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

constexpr jint kDefaultHeapInterval = 512 << 10;  // The JVM's.

Thinner heap_thinner;
std::atomic<std::uint32_t> heap_interval;
bool has_heap_sampler = false;

// 1 - exp(-x), with no libm.
double chance_of_a_point(double x) {
  constexpr int kDoublings = 16;
  if (x > 30) return 1;
  const double step = x / (1 << kDoublings);
  double chance = step * (1 - step / 2);
  for (int i = 0; i < kDoublings; ++i) chance *= 2 - chance;
  return chance;
}

void JNICALL on_sampled_object(jvmtiEnv* /*jvmti*/, JNIEnv* env, jthread /*thread*/, jobject object,
                               jclass klass, jlong size) {
  if (size <= 0 || on_agent_thread()) return;
  // The distances between sampled bytes are exponential.
  const auto bytes = static_cast<double>(size);
  const std::uint64_t weight = heap_thinner.weigh(
      static_cast<std::uint64_t>(bytes / chance_of_a_point(bytes / heap_interval)));
  if (weight == 0) return;
  channel::ProbeCall call{
      .kind = channel::ProbeKind::kHeap, .value = weight, .id = follow_object(env, object)};
  set_class(call, klass);
  fire_probe(call);
}

jvmtiCapabilities heap_sampler_capability() {
  jvmtiCapabilities capabilities{};
  capabilities.can_generate_sampled_object_alloc_events = 1;
  return capabilities;
}

// Only one agent in a JVM can have the capability.
bool start_heap_samples() {
  const jvmtiCapabilities capability = heap_sampler_capability();
  heap_interval = control().heap_interval.load();
  if (vm.release < 11 || heap_interval == 0 || heap_interval > channel::kMaxAllocationInterval ||
      vm.jvmti->AddCapabilities(&capability) != JVMTI_ERROR_NONE) {
    return false;
  }
  has_heap_sampler = true;
  heap_thinner.start(heap_interval, channel::kHeapThinned);
  return vm.jvmti->SetHeapSamplingInterval(static_cast<jint>(heap_interval)) == JVMTI_ERROR_NONE &&
         set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, true);
}

void stop_heap_samples() {
  if (!has_heap_sampler) return;
  has_heap_sampler = false;
  set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, false);
  vm.jvmti->SetHeapSamplingInterval(kDefaultHeapInterval);
  const jvmtiCapabilities capability = heap_sampler_capability();
  vm.jvmti->RelinquishCapabilities(&capability);
}

}  // namespace

constinit const Feature kHeapSamplesFeature{
    .needed_for = channel::kHeapSamples,
    .set_callbacks =
        [](jvmtiEventCallbacks& callbacks) { callbacks.SampledObjectAlloc = on_sampled_object; },
    .start = start_heap_samples,
    .catch_up = [](JNIEnv* /*env*/) { heap_thinner.tick(); },
    .stop = stop_heap_samples,
};

}  // namespace jvmbpf::agent
