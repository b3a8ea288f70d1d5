#pragma once

#include <jni.h>

namespace jvmbpf::agent {

// Has the jvmbpf program record this JVM, as the options of -agentpath say. Call it from
// Agent_OnLoad. Whatever goes wrong is printed, and the JVM runs on.
void record_from_start_up(JavaVM* java, const char* options);

}  // namespace jvmbpf::agent
