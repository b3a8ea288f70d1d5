// Gives methods a jmethodID, which AsyncGetCallTrace needs, and publishes their names. That is done
// while a reference holds the class, since JVMTI can crash on the id of an unloaded method.
#pragma once

#include <jni.h>

#include <cstdint>
#include <span>

#include "jvm-agent/vm.h"

namespace jvmbpf::agent {

// Returns how many ids the class has. The JVM never frees them.
std::uint32_t publish_class(jclass klass);

// None of these can be unloaded while this lives.
class LoadedClasses {
 public:
  explicit LoadedClasses(JNIEnv* env);
  LoadedClasses(const LoadedClasses&) = delete;
  LoadedClasses& operator=(const LoadedClasses&) = delete;
  ~LoadedClasses();

  [[nodiscard]] std::span<const jclass> all() const {
    return {classes_.get(), static_cast<std::size_t>(count_)};
  }

 private:
  JNIEnv* env_;
  bool has_frame_;
  JvmtiMemory<jclass> classes_;
  jint count_ = 0;
};

}  // namespace jvmbpf::agent
