#pragma once

#include <jni.h>

#include <cstdint>

namespace jvmbpf::agent {

// The object's number in kSurvivors records. 0 if `live` is off, or follows too many.
std::uint32_t follow_object(JNIEnv* env, jobject object);

}  // namespace jvmbpf::agent
