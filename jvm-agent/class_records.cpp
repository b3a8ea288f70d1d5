#include "jvm-agent/class_records.h"

#include "jvm-agent/buffer.h"
#include "jvm-agent/ring.h"

namespace jvmbpf::agent {
namespace {

constexpr std::size_t kClassRecordTarget = 32 << 10;
constexpr jint kMaxLines = 16'000;  // With two texts of 64 KB, one method still fits a record.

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

}  // namespace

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

LoadedClasses::LoadedClasses(JNIEnv* env)
    : env_(env), has_frame_(env->PushLocalFrame(16) == JNI_OK) {
  if (!has_frame_) {
    env->ExceptionClear();
  } else if (vm.jvmti->GetLoadedClasses(&count_, classes_.out()) != JVMTI_ERROR_NONE) {
    count_ = 0;
  }
}

LoadedClasses::~LoadedClasses() {
  if (has_frame_) env_->PopLocalFrame(nullptr);
}

}  // namespace jvmbpf::agent
