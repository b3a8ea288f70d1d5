// Gives every method a jmethodID, which AsyncGetCallTrace needs, and publishes its name. That is
// done while a reference holds the class, since JVMTI can crash on the id of an unloaded method.
#include "jvm-agent/classes.h"

#include "jvm-agent/buffer.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

constexpr std::size_t kClassRecordTarget = 32 << 10;
constexpr jint kMaxLines = 16'000;  // With two texts of 64 KB, one method still fits a record.

// The JVM never frees an id, so those of classes seen being prepared count for the JVM's whole
// life.
std::atomic<std::uint32_t> ids_of_new_classes;
std::atomic<std::uint32_t> ids_of_old_classes;
Backlog class_backlog;

void append_method(Buffer& record, jmethodID method) {
  JvmtiMemory<char> name;
  JvmtiMemory<char> descriptor;
  if (vm.jvmti->GetMethodName(method, name.out(), descriptor.out(), nullptr) != JVMTI_ERROR_NONE) {
    return;
  }
  record.append(reinterpret_cast<std::uint64_t>(method));
  record.append_text(name.get());
  record.append_text(descriptor.get());

  JvmtiMemory<jvmtiLineNumberEntry> lines;
  jint count = 0;
  if (vm.jvmti->GetLineNumberTable(method, &count, lines.out()) != JVMTI_ERROR_NONE ||
      count > kMaxLines) {
    count = 0;
  }
  record.append(static_cast<std::uint16_t>(count));
  for (jint i = 0; i < count; ++i) {
    record.append(channel::LineEntry{static_cast<std::uint16_t>(lines.get()[i].start_location),
                                     static_cast<std::uint16_t>(lines.get()[i].line_number)});
  }
}

void publish_class_record(const Buffer& record) {
  if (!record.whole()) return;
  RecordWriter writer{channel::RecordType::kClass, record.size()};
  if (writer) {
    writer.append(record.data(), record.size());
  } else {
    ++control().lost_classes;
  }
}

// Returns how many ids the class has.
std::uint32_t publish_class(jclass klass) {
  JvmtiMemory<jmethodID> methods;
  JvmtiMemory<char> signature;
  JvmtiMemory<char> source_file;
  jint count = 0;
  if (vm.jvmti->GetClassMethods(klass, &count, methods.out()) != JVMTI_ERROR_NONE || count == 0 ||
      vm.jvmti->GetClassSignature(klass, signature.out(), nullptr) != JVMTI_ERROR_NONE) {
    return 0;
  }
  vm.jvmti->GetSourceFileName(klass, source_file.out());

  Buffer record;
  record.append_text(signature.get());
  record.append_text(source_file.get());
  const std::size_t class_part = record.size();
  for (jint i = 0; i < count; ++i) {
    append_method(record, methods.get()[i]);
    if (i + 1 < count && record.size() < kClassRecordTarget) continue;
    publish_class_record(record);
    record.shrink_to(class_part);
  }
  return static_cast<std::uint32_t>(count);
}

bool may_make_ids(std::uint32_t made) {
  if (made < channel::kMaxMethodIds) return true;
  control().conditions |= channel::kMethodIdsCapped;
  return false;
}

void JNICALL on_class_prepare(jvmtiEnv* /*jvmti*/, JNIEnv* /*env*/, jthread /*thread*/,
                              jclass klass) {
  if (may_make_ids(ids_of_old_classes + ids_of_new_classes)) {
    ids_of_new_classes += publish_class(klass);
  }
}

// Each JVMTI call is short, and a safepoint can come between any two.
void publish_loaded_classes(JNIEnv* env) {
  if (!class_backlog.due(control().lost_classes)) return;
  if (env->PushLocalFrame(16) != JNI_OK) return env->ExceptionClear();
  JvmtiMemory<jclass> classes;
  jint count = 0;
  if (vm.jvmti->GetLoadedClasses(&count, classes.out()) != JVMTI_ERROR_NONE) count = 0;
  std::uint32_t ids = 0;
  for (jint i = 0; i < count && may_make_ids(ids); ++i) {
    if (!wait_for_room()) {
      ++control().lost_classes;
      break;
    }
    ids += publish_class(classes.get()[i]);
  }
  if (ids_of_old_classes == 0) ids_of_old_classes = ids;
  env->PopLocalFrame(nullptr);
}

}  // namespace

void publish_changed_class(jclass klass) {
  if ((control().granted & kClassesFeature.needed_for) != 0) publish_class(klass);
}

constinit const Feature kClassesFeature{
    .needed_for = channel::kAnswers | channel::kCompiledCode,
    .set_callbacks =
        [](jvmtiEventCallbacks& callbacks) { callbacks.ClassPrepare = on_class_prepare; },
    .start =
        [] {
          class_backlog.reset();
          return set_event(JVMTI_EVENT_CLASS_PREPARE, true);
        },
    .catch_up = publish_loaded_classes,
    .stop = [] { set_event(JVMTI_EVENT_CLASS_PREPARE, false); },
};

}  // namespace jvmbpf::agent
