#pragma once

#include <jni.h>

#include <cstdint>

#include "jvm-agent/humongous_objects.h"

namespace jvmbpf::agent {

// Whether `live` needs to see every humongous object, sampled or not.
bool follows_humongous_objects();

// The object's number in kSurvivors records. 0 if `live` is off, or follows too many.
std::uint32_t follow_object(JNIEnv* env, jobject object, HumongousObject humongous);

}  // namespace jvmbpf::agent
