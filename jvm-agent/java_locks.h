// Reads the fields of java.lang.Thread and of the locks in java.util.concurrent. Results are local
// references.
#pragma once

#include <jvmti.h>

#include <cstdint>
#include <span>

namespace jvmbpf::agent {

// Before the others. False if Thread lacks a field.
bool find_lock_fields(JNIEnv* env);

// The JavaThread* of the calling thread, or of a platform thread.
std::uintptr_t own_java_thread();
std::uintptr_t java_thread_of(JNIEnv* env, jthread thread);
bool is_virtual(JNIEnv* env, jthread thread);

// The object that has a thread's JVMTI_THREAD_STATE bits. JVMTI's own way to ask is far slower.
jobject status_holder_of(JNIEnv* env, jthread thread);
jint status_in(JNIEnv* env, jobject holder);

// The synchronizer of the lock that a thread parks for.
struct ParkedOn {
  jobject lock = nullptr;  // Null for a latch, a semaphore, a future or a pool.
  bool is_condition = false;
};
// Gives the lock's class in `signature`.
ParkedOn parked_on(JNIEnv* env, jthread thread, std::span<char> signature);

// The thread's node if it is first in the lock's queue, and null otherwise. Each call of lock() has
// a node of its own.
jobject first_node_if_of(JNIEnv* env, jobject lock, jthread thread);
// Whether it is a lock of spinning_waits.h, and whether a node of such a lock still waits.
bool spins_for_long(JNIEnv* env, jobject lock);
bool is_in_stamped_queue(JNIEnv* env, jobject node);
// Whether the lock is held, and that thread is in its queue.
bool keeps_out(JNIEnv* env, jobject lock, std::uintptr_t java_thread);

// Cuts what does not fit.
void copy_class_signature(JNIEnv* env, jobject object, std::span<char> signature);

}  // namespace jvmbpf::agent
