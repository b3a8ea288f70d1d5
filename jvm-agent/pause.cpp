// Holds the JVM at a safepoint while the recorder searches the heap, if the user asked for that.
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

// Runs on the JVM's own thread, for the first root. Ending the walk there spares the pass over the
// whole heap with which JDK 17 and older undo their marks.
jint JNICALL hold_safepoint(jvmtiHeapReferenceKind /*kind*/, const jvmtiHeapReferenceInfo* /*info*/,
                            jlong /*class_tag*/, jlong /*referrer_class_tag*/, jlong /*size*/,
                            jlong* /*tag*/, jlong* /*referrer_tag*/, jint /*length*/,
                            void* /*data*/) {
  const std::int64_t deadline = monotonic_time() + control().longest_pause;
  while (control().longest_pause != 0 && monotonic_time() < deadline && still_wanted()) {
    control().is_paused = 1;
    sleep_milliseconds(1);
  }
  control().is_paused = 0;
  control().longest_pause = 0;
  return JVMTI_VISIT_ABORT;
}

void pause_if_asked(JNIEnv* /*env*/) {
  if (control().longest_pause == 0) return;
  jvmtiCapabilities capability{};
  capability.can_tag_objects = 1;
  if (vm.jvmti->AddCapabilities(&capability) != JVMTI_ERROR_NONE) return;
  jvmtiHeapCallbacks callbacks{};
  callbacks.heap_reference_callback = hold_safepoint;
  const std::int64_t began = monotonic_time();
  vm.jvmti->FollowReferences(0, nullptr, nullptr, &callbacks, nullptr);
  control().longest_pause = 0;
  control().pause_length = monotonic_time() - began;
  vm.jvmti->RelinquishCapabilities(&capability);
}

}  // namespace

constinit const Feature kPauseFeature{
    .needed_for = channel::kLiveObjects,
    .set_callbacks = nullptr,
    .start =
        [] {
          control().longest_pause = 0;  // A recorder may have been killed as it asked.
          control().pause_length = 0;
          return true;
        },
    .catch_up = pause_if_asked,
    .stop = nullptr,
};

}  // namespace jvmbpf::agent
