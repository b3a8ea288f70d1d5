// Where the JVM enters the agent. Both ways always report success: a failure at start-up would end
// the JVM, and a recorder believes only what it sees in the channel.
#include "jvm-agent/launcher.h"
#include "jvm-agent/other_agents.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

// False in a second copy of this build, which leaves everything to the first. Also false in a JVM
// that has not finished starting, where the recorder tries again.
bool become_the_agent(JavaVM* java) {
  if (has_channel() || find_other_agents().same_build) return false;
  vm.java = java;
  return java->GetEnv(reinterpret_cast<void**>(&vm.jvmti), JVMTI_VERSION_1_0) == JNI_OK &&
         create_channel();
}

void JNICALL on_vm_init(jvmtiEnv* /*jvmti*/, JNIEnv* /*env*/, jthread /*thread*/) {
  start_agent_thread();
}

}  // namespace
}  // namespace jvmbpf::agent

extern "C" JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* java, char* options, void* /*unused*/) {
  using namespace jvmbpf::agent;
  if (become_the_agent(java)) {
    jvmtiEventCallbacks callbacks{};
    callbacks.VMInit = on_vm_init;
    vm.jvmti->SetEventCallbacks(&callbacks, sizeof(callbacks));
    set_event(JVMTI_EVENT_VM_INIT, true);
  }
  if (options != nullptr && *options != '\0') record_from_start_up(java, options);
  return JNI_OK;
}

// Safepoints wait for this function, so all the work is left to the thread.
extern "C" JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM* java, char* /*options*/,
                                                 void* /*unused*/) {
  if (jvmbpf::agent::become_the_agent(java)) jvmbpf::agent::start_agent_thread();
  return JNI_OK;
}
