// The methods that have probes, and the retransformations that put them in and take them out.
//
// Only classes that are already linked get them, from the agent's own thread. So the JVM verifies
// the new code first, and a failure never reaches the application.
#pragma once

#include <jvmti.h>

namespace jvmbpf::agent {

// False if the JVM can't retransform classes.
bool watch_probed_classes();
// Probes the matching methods of the classes that have come since the last call.
void probe_new_classes(JNIEnv* env);
void remove_all_probes(JNIEnv* env);

}  // namespace jvmbpf::agent
