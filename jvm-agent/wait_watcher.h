// A thread that looks at waiting threads. Object.notify and Condition.signal move a thread to the
// lock's queue without waking it, and compiled code does so without a call that could be hooked.
// So looking is the only way to learn when it began to wait for the lock. The watcher also finds
// the waits that are older than the hooks.
#pragma once

#include <jvmti.h>

#include <cstdint>

namespace jvmbpf::agent {

// Which of the waits that are under way to take on. Only a hook can tell that one is over.
struct HookedCalls {
  bool park;
  bool wait;
};
// Before any hook is set.
bool prepare_wait_watcher(JNIEnv* env);
bool start_wait_watcher(HookedCalls hooked);
void stop_wait_watcher();

// What it looks at for a slot: the holder of the thread's status for kAwaitsNotify, and the lock
// for kAwaitsSignal. Null ends that.
void watch_for_slot(JNIEnv* env, std::size_t slot, jobject object);
// Makes it look more often for a while.
void look_quickly();

// The calling thread has gone on. Gives the start of its wait from before the hooks, or 0.
std::int64_t end_unhooked_wait(std::uintptr_t java_thread);

}  // namespace jvmbpf::agent
