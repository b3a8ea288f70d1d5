// The native methods of jvmbpf.Span. The JVM looks for native methods in its agents, so the jar
// loads no library, and works from any class loader.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/timer_records.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

std::atomic<bool> spans_wanted;
bool earlier_span_classes_told = false;

void tell_if_span_class(JNIEnv* env, jclass klass) {
  JvmtiMemory<char> signature;
  jint status = 0;
  if (vm.jvmti->GetClassSignature(klass, signature.out(), nullptr) != JVMTI_ERROR_NONE ||
      std::strcmp(signature.get(), "Ljvmbpf/Span;") != 0 ||
      vm.jvmti->GetClassStatus(klass, &status) != JVMTI_ERROR_NONE ||
      (status & JVMTI_CLASS_STATUS_PREPARED) == 0) {
    return;
  }
  // This waits for the class's initialiser, which therefore can't undo it.
  jfieldID field = env->GetStaticFieldID(klass, "hasAgent", "Z");
  if (field == nullptr) return env->ExceptionClear();
  env->SetStaticBooleanField(klass, field, JNI_TRUE);
}

// A class that is initialised from now on finds the agent by itself.
void tell_earlier_span_classes(JNIEnv* env) {
  if (earlier_span_classes_told) return;
  if (env->PushLocalFrame(16) != JNI_OK) return env->ExceptionClear();
  JvmtiMemory<jclass> classes;
  jint count = 0;
  earlier_span_classes_told = vm.jvmti->GetLoadedClasses(&count, classes.out()) == JVMTI_ERROR_NONE;
  for (jint i = 0; earlier_span_classes_told && i < count; ++i) {
    tell_if_span_class(env, classes.get()[i]);
  }
  env->PopLocalFrame(nullptr);
}

void publish_span(JNIEnv* env, jstring name, const channel::ApiSpan& span) {
  char text[3 * channel::kMaxSpanName + 1] = {};
  env->GetStringUTFRegion(name, 0, std::min(env->GetStringLength(name), channel::kMaxSpanName),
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

}  // namespace

constinit const Feature kSpansFeature{
    .needed_for = channel::kSpans,
    .start =
        [] {
          control().lost_spans = 0;
          control().moved_spans = 0;
          return true;
        },
    // Only now is the recorder about to listen.
    .catch_up =
        [](JNIEnv* env) {
          tell_earlier_span_classes(env);
          spans_wanted = true;
        },
    .stop = [] { spans_wanted = false; },
};

}  // namespace jvmbpf::agent

extern "C" JNIEXPORT jboolean JNICALL Java_jvmbpf_Span_wanted(JNIEnv* /*env*/, jclass /*klass*/) {
  return jvmbpf::agent::spans_wanted ? JNI_TRUE : JNI_FALSE;
}

extern "C" JNIEXPORT void JNICALL Java_jvmbpf_Span_publish(JNIEnv* env, jclass /*klass*/,
                                                           jstring name, jlong start, jlong end,
                                                           jboolean on_one_thread) {
  using namespace jvmbpf::agent;
  if (!spans_wanted || name == nullptr) return;
  if (on_one_thread == JNI_FALSE) {
    ++control().moved_spans;
    return;
  }
  publish_span(env, name, {start, end, static_cast<std::uint32_t>(::syscall(SYS_gettid))});
}
