// The native methods of jvmbpf.Span. The JVM looks for native methods in its agents, so the jar
// loads no library, and works from any class loader. A program may have the jar of any release, so
// these methods and the field `hasAgent` never change.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "jvm-agent/class_records.h"
#include "jvm-agent/other_agents.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/timer_records.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

std::atomic<bool> spans_wanted;
bool earlier_span_classes_told = false;
jvmtiEnv* class_events = nullptr;  // Its own, since classes.cpp has this event too.

jboolean JNICALL are_spans_wanted(JNIEnv* /*env*/, jclass /*klass*/) {
  return spans_wanted ? JNI_TRUE : JNI_FALSE;
}

void JNICALL publish_span(JNIEnv* env, jclass /*klass*/, jstring name, jlong start, jlong end,
                          jboolean on_one_thread) {
  if (!spans_wanted || name == nullptr) return;
  if (on_one_thread == JNI_FALSE) {
    ++control().moved_spans;
    return;
  }
  const channel::ApiSpan span{start, end, static_cast<std::uint32_t>(::syscall(SYS_gettid))};
  char text[3 * channel::kMaxSpanText + 1] = {};
  env->GetStringUTFRegion(name, 0, std::min(env->GetStringLength(name), channel::kMaxSpanText),
                          text);
  const std::size_t size = std::strlen(text);
  // A flood of spans must leave room for samples and names.
  if (ring_bytes_used() < channel::kRingSize / 2) {
    if (RecordWriter writer{channel::RecordType::kApiSpan, sizeof(span) + size}) {
      writer.append(span);
      return writer.append(text, size);
    }
  }
  ++control().lost_spans;
}

bool is_span_class(jclass klass) {
  JvmtiMemory<char> signature;
  jint status = 0;
  return vm.jvmti->GetClassSignature(klass, signature.out(), nullptr) == JVMTI_ERROR_NONE &&
         std::strcmp(signature.get(), "Ljvmbpf/Span;") == 0 &&
         vm.jvmti->GetClassStatus(klass, &status) == JVMTI_ERROR_NONE &&
         (status & JVMTI_CLASS_STATUS_PREPARED) != 0;
}

// By itself, the JVM takes the methods of the agent that was loaded first.
void bind_span_class(JNIEnv* env, jclass klass) {
  const JNINativeMethod methods[] = {
      native_method("wanted", "()Z", are_spans_wanted),
      native_method("publish", "(Ljava/lang/String;JJZ)V", publish_span)};
  if (env->RegisterNatives(klass, methods, std::size(methods)) != JNI_OK) env->ExceptionClear();
}

void tell_span_class(JNIEnv* env, jclass klass) {
  if (other_agents.any) bind_span_class(env, klass);
  // This waits for the class's initialiser, which therefore can't undo it.
  jfieldID field = env->GetStaticFieldID(klass, "hasAgent", "Z");
  if (field == nullptr) return env->ExceptionClear();
  env->SetStaticBooleanField(klass, field, JNI_TRUE);
}

// A class that is initialised from now on finds an agent by itself.
void tell_earlier_span_classes(JNIEnv* env) {
  if (earlier_span_classes_told) return;
  for (const LoadedClasses loaded{env}; jclass klass : loaded.all()) {
    earlier_span_classes_told = true;
    if (is_span_class(klass)) tell_span_class(env, klass);
  }
}

bool bind_later_span_classes() {
  if (class_events == nullptr &&
      vm.java->GetEnv(reinterpret_cast<void**>(&class_events), JVMTI_VERSION_1_0) != JNI_OK) {
    return false;
  }
  jvmtiEventCallbacks callbacks{};
  callbacks.ClassPrepare = [](jvmtiEnv*, JNIEnv* env, jthread, jclass klass) {
    if (is_span_class(klass)) bind_span_class(env, klass);
  };
  class_events->SetEventCallbacks(&callbacks, sizeof(callbacks));
  return class_events->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_CLASS_PREPARE, nullptr) ==
         JVMTI_ERROR_NONE;
}

bool start_spans() {
  control().lost_spans = 0;
  control().moved_spans = 0;
  if (!other_agents.any) return true;
  earlier_span_classes_told = false;
  return bind_later_span_classes();
}

void stop_spans() {
  spans_wanted = false;
  if (class_events == nullptr) return;
  class_events->SetEventNotificationMode(JVMTI_DISABLE, JVMTI_EVENT_CLASS_PREPARE, nullptr);
}

}  // namespace

constinit const Feature kSpansFeature{
    .needed_for = channel::kSpans,
    .start = start_spans,
    // Only now is the recorder about to listen.
    .catch_up =
        [](JNIEnv* env) {
          tell_earlier_span_classes(env);
          spans_wanted = true;
        },
    .stop = stop_spans,
};

}  // namespace jvmbpf::agent

extern "C" JNIEXPORT jboolean JNICALL Java_jvmbpf_Span_wanted(JNIEnv* env, jclass klass) {
  return jvmbpf::agent::are_spans_wanted(env, klass);
}

extern "C" JNIEXPORT void JNICALL Java_jvmbpf_Span_publish(JNIEnv* env, jclass klass, jstring name,
                                                           jlong start, jlong end,
                                                           jboolean on_one_thread) {
  jvmbpf::agent::publish_span(env, klass, name, start, end, on_one_thread);
}
