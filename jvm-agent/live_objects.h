#pragma once

#include <jni.h>

#include <cstdint>

#include "jvm-agent/humongous_objects.h"
#include "jvm-agent/probe_call.h"

namespace jvmbpf::agent {

// Whether `live` needs to see every humongous object, sampled or not.
bool follows_humongous_objects();

// Fills in the call's `id` and `duration`, unless `live` is off, or follows too many.
void follow_object(JNIEnv* env, jobject object, HumongousObject humongous,
                   channel::ProbeCall& call);

}  // namespace jvmbpf::agent
