// The `alloc` event from JDK 11 on. The JVM samples by moving a TLAB's end, so compiled code and
// escape analysis stay as they are.
#include "jvm-agent/heap_weights.h"
#include "jvm-agent/jdk_changes.h"
#include "jvm-agent/live_objects.h"
#include "jvm-agent/probe.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/sample_distances.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

constexpr jint kDefaultHeapInterval = 512 << 10;  // The JVM's.

Thinner heap_thinner;
bool has_heap_sampler = false;

// Before JDK 18, the size in the event wraps round at 2 GB.
std::uint64_t size_of_object(jobject object, jlong reported) {
  if (vm.release < jdk::kWideObjectSizes) vm.jvmti->GetObjectSize(object, &reported);
  return reported > 0 ? static_cast<std::uint64_t>(reported) : 0;
}

void JNICALL on_sampled_object(jvmtiEnv* /*jvmti*/, JNIEnv* env, jthread /*thread*/, jobject object,
                               jclass klass, jlong reported_size) {
  const std::uint64_t size = size_of_object(object, reported_size);
  if (size == 0 || on_agent_thread()) return;
  draw_next_distance(size);
  const auto humongous =
      size >= least_humongous_size() ? note_large_object(object) : HumongousObject{};
  const std::uint64_t weight = heap_thinner.weigh(heap_weight(object, size));
  if (weight == 0) return;
  channel::ProbeCall call{.kind = channel::ProbeKind::kHeap, .value = weight};
  follow_object(env, object, humongous, call);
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
  const std::uint32_t heap_interval = control().heap_interval;
  if (vm.release < jdk::kHeapSampler || heap_interval == 0 ||
      heap_interval > channel::kMaxAllocationInterval ||
      vm.jvmti->AddCapabilities(&capability) != JVMTI_ERROR_NONE) {
    return false;
  }
  has_heap_sampler = true;
  heap_thinner.start(heap_interval, channel::kHeapThinned);
  const std::uint32_t interval = start_heap_weights(heap_interval, follows_humongous_objects());
  start_sample_distances(interval);
  return vm.jvmti->SetHeapSamplingInterval(static_cast<jint>(interval)) == JVMTI_ERROR_NONE &&
         set_event(JVMTI_EVENT_THREAD_START, true) &&
         set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, true);
}

void stop_heap_samples() {
  if (!has_heap_sampler) return;
  has_heap_sampler = false;
  set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, false);
  set_event(JVMTI_EVENT_THREAD_START, false);
  vm.jvmti->SetHeapSamplingInterval(kDefaultHeapInterval);
  const jvmtiCapabilities capability = heap_sampler_capability();
  vm.jvmti->RelinquishCapabilities(&capability);
}

}  // namespace

constinit const Feature kHeapSamplesFeature{
    .needed_for = channel::kHeapSamples,
    .set_callbacks =
        [](jvmtiEventCallbacks& callbacks) {
          callbacks.SampledObjectAlloc = on_sampled_object;
          callbacks.ThreadStart = [](jvmtiEnv*, JNIEnv*, jthread) { draw_first_distance(); };
        },
    .start = start_heap_samples,
    .catch_up = [](JNIEnv* /*env*/) { heap_thinner.tick(); },
    .stop = stop_heap_samples,
};

}  // namespace jvmbpf::agent
