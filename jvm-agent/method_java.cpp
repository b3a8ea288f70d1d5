#include "jvm-agent/method_java.h"

#include <cstdio>
#include <cstring>

#include "jvm-agent/buffer.h"
#include "jvm-agent/own_names.h"
#include "jvm-agent/probe.h"
#include "jvm-agent/vm.h"

// base/embedded.h needs the C++ runtime.
#define EMBEDDED_JAVA(name)                                                      \
  extern "C" const unsigned char jvmbpf_##name##_begin[], jvmbpf_##name##_end[]; \
  static std::span<const unsigned char> name() {                                 \
    return {jvmbpf_##name##_begin, jvmbpf_##name##_end};                         \
  }
EMBEDDED_JAVA(probe_8)
EMBEDDED_JAVA(probe_9)
EMBEDDED_JAVA(probe_loader)
EMBEDDED_JAVA(probe_rewriter)
EMBEDDED_JAVA(probe_asm)

namespace jvmbpf::agent {

method_table::Header* probe_table = nullptr;

namespace {

jclass probe_class = nullptr;
jclass private_loader_class = nullptr;
jclass rewriter_class = nullptr;
jmethodID measure_method = nullptr;
jmethodID rewrite_method = nullptr;

jint key_of_slot(std::uint32_t slot) {
  return static_cast<jint>(probe_table->generation << 8 | slot);
}

jlong JNICALL probe_table_address(JNIEnv* /*env*/, jclass /*probe*/) {
  return reinterpret_cast<jlong>(probe_table);
}

void JNICALL report_method_call(JNIEnv* /*env*/, jclass /*probe*/, jint slot, jlong start,
                                jlong time, jboolean thrown) {
  channel::ProbeCall call{.kind = channel::ProbeKind::kMethod,
                          .value = static_cast<std::uint64_t>(time)};
  const method_table::ReportedCall reported{start, static_cast<std::uint32_t>(slot), thrown};
  std::memcpy(call.text, &reported, sizeof(reported));
  fire_probe(call);
}

template <typename Function>
bool bind_native(JNIEnv* env, jclass klass, const char* name, const char* descriptor,
                 Function* function) {
  const JNINativeMethod method = native_method(name, descriptor, function);
  return env->RegisterNatives(klass, &method, 1) == JNI_OK;
}

void JNICALL bind_probe(JNIEnv* env, jclass /*loader*/, jclass probe) {
  if (bind_native(env, probe, "table", "()J", probe_table_address)) {
    bind_native(env, probe, "report", "(IJJZ)V", report_method_call);
  }
}

bool define_boot_class(JNIEnv* env, std::span<const unsigned char> bytes, jclass& defined) {
  if (defined != nullptr) return true;
  jclass klass = define_tagged_class(env, bytes.data(), bytes.size());
  if (klass != nullptr) defined = static_cast<jclass>(env->NewGlobalRef(klass));
  return defined != nullptr;
}

jbyteArray to_java_bytes(JNIEnv* env, std::span<const unsigned char> bytes) {
  const auto size = static_cast<jsize>(bytes.size());
  jbyteArray array = env->NewByteArray(size);
  if (array != nullptr) {
    env->SetByteArrayRegion(array, 0, size, reinterpret_cast<const jbyte*>(bytes.data()));
  }
  return array;
}

jstring name_and_descriptor(JNIEnv* env, jmethodID method) {
  JvmtiMemory<char> name;
  JvmtiMemory<char> descriptor;
  if (vm.jvmti->GetMethodName(method, name.out(), descriptor.out(), nullptr) != JVMTI_ERROR_NONE) {
    return nullptr;
  }
  Buffer text;
  text.append(name.get(), std::strlen(name.get()));
  text.append(descriptor.get(), std::strlen(descriptor.get()) + 1);
  return text.whole() ? env->NewStringUTF(text.data()) : nullptr;
}

}  // namespace

bool install_probe_classes(JNIEnv* env) {
  if (rewriter_class != nullptr) return true;
  if (!define_boot_class(env, vm.release == 8 ? probe_8() : probe_9(), probe_class) ||
      !define_boot_class(env, probe_loader(), private_loader_class) ||
      !bind_native(env, private_loader_class, "bind", "(Ljava/lang/Class;)V", bind_probe)) {
    return false;
  }
  jmethodID install = env->GetStaticMethodID(private_loader_class, "install",
                                             "(Ljava/lang/Class;[B[B)Ljava/lang/Class;");
  jbyteArray rewriter_jar = install != nullptr ? to_java_bytes(env, probe_rewriter()) : nullptr;
  jbyteArray asm_jar = rewriter_jar != nullptr ? to_java_bytes(env, probe_asm()) : nullptr;
  if (asm_jar == nullptr) return false;
  auto* rewriter = static_cast<jclass>(env->CallStaticObjectMethod(
      private_loader_class, install, probe_class, rewriter_jar, asm_jar));
  if (env->ExceptionCheck() != 0) return false;
  measure_method = env->GetStaticMethodID(probe_class, "measure", "(II)J");
  if (measure_method == nullptr) return false;
  rewrite_method =
      env->GetStaticMethodID(rewriter, "rewrite", "([BLjava/lang/Class;[Ljava/lang/String;[I)[B");
  if (rewrite_method != nullptr) rewriter_class = static_cast<jclass>(env->NewGlobalRef(rewriter));
  return rewriter_class != nullptr;
}

bool loader_sees_probe(JNIEnv* env, jobject loader) {
  if (loader == nullptr) return true;
  jclass class_class = env->GetObjectClass(probe_class);
  jmethodID for_name = env->GetStaticMethodID(
      class_class, "forName", "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
  if (for_name == nullptr) return false;
  jmethodID get_name = env->GetMethodID(class_class, "getName", "()Ljava/lang/String;");
  jobject name = get_name != nullptr ? env->CallObjectMethod(probe_class, get_name) : nullptr;
  if (env->ExceptionCheck() != 0) return false;
  env->CallStaticObjectMethod(class_class, for_name, name, JNI_FALSE, loader);
  return env->ExceptionCheck() == 0;
}

jbyteArray rewrite_class(JNIEnv* env, std::span<const unsigned char> bytes,
                         std::span<const jmethodID> methods, std::span<const std::uint32_t> slots) {
  const auto count = static_cast<jsize>(methods.size());
  jclass string_class = env->FindClass("java/lang/String");
  jobjectArray names =
      string_class != nullptr ? env->NewObjectArray(count, string_class, nullptr) : nullptr;
  jintArray keys = names != nullptr ? env->NewIntArray(count) : nullptr;
  jbyteArray original = keys != nullptr ? to_java_bytes(env, bytes) : nullptr;
  if (original == nullptr) return nullptr;
  for (jsize i = 0; i < count; ++i) {
    jstring name = name_and_descriptor(env, methods[i]);
    if (name == nullptr) return nullptr;
    env->SetObjectArrayElement(names, i, name);
    env->DeleteLocalRef(name);
    const jint key = key_of_slot(slots[i]);
    env->SetIntArrayRegion(keys, i, 1, &key);
  }
  jobject rewritten = env->CallStaticObjectMethod(rewriter_class, rewrite_method, original,
                                                  probe_class, names, keys);
  return env->ExceptionCheck() != 0 ? nullptr : static_cast<jbyteArray>(rewritten);
}

void take_exception(JNIEnv* env, MethodText& text) {
  std::snprintf(text, sizeof(text), "the JVM is out of memory");
  jthrowable exception = env->ExceptionOccurred();
  if (exception == nullptr) return;
  env->ExceptionClear();
  jmethodID to_string =
      env->GetMethodID(env->GetObjectClass(exception), "toString", "()Ljava/lang/String;");
  auto* said = static_cast<jstring>(
      to_string != nullptr ? env->CallObjectMethod(exception, to_string) : nullptr);
  env->ExceptionClear();
  if (const char* chars = said != nullptr ? env->GetStringUTFChars(said, nullptr) : nullptr) {
    std::snprintf(text, sizeof(text), "%s", chars);
    env->ReleaseStringUTFChars(said, chars);
  }
  env->ExceptionClear();
}

void measure_probe_cost(JNIEnv* env) {
  constexpr int kBatches = 50;
  constexpr jint kCalls = 200;
  const jint key = key_of_slot(method_table::kMaxMethods);
  for (int batch = 0; batch < kBatches; ++batch) {
    const jlong time = env->CallStaticLongMethod(probe_class, measure_method, key, kCalls);
    if (env->ExceptionCheck() != 0) return env->ExceptionClear();
    if (probe_table->generation == 0) return;  // The probe has stopped, and so costs less.
    const auto cost = static_cast<std::uint32_t>(time / kCalls);
    if (cost != 0 && (probe_table->probe_cost == 0 || cost < probe_table->probe_cost)) {
      probe_table->probe_cost = cost;
    }
  }
}

}  // namespace jvmbpf::agent
