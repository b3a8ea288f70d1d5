// Reads and changes the function behind one of the JDK's native methods.
#pragma once

#include <jni.h>

namespace jvmbpf::agent {

// Null if this JVM's layout does not show it.
void* bound_function(jmethodID id);

// Threads that are in the old function stay there. Call it on the agent's thread.
bool bind_function(JNIEnv* env, jclass klass, const JNINativeMethod& method);

}  // namespace jvmbpf::agent
