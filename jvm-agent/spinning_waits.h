// Before JDK 14, the first thread in a StampedLock's queue spins twice as long after each wake-up.
// Once that outlasts the holds it never parks again, so no hook sees its attempt end. The thread
// leaves its stack with the recorder, and the watcher says when the thread's node left the queue.
#pragma once

#include <jni.h>

#include <cstdint>

namespace jvmbpf::agent {

// One try at a lock, however often the thread wakes and loses it again.
struct Attempt {
  std::int64_t start;
  std::int64_t reported_until;
};

void start_spinning_waits();
void tick_spinning_waits();

// On a thread that has just woken, and whose `node` is first in the queue.
void begin_spinning(JNIEnv* env, jobject node, const Attempt& attempt, bool is_first_time);

// These two are for the watcher.
std::int64_t look_at_spinning_waits(JNIEnv* env);  // Gives the time for the next look.
void drop_spinning_waits(JNIEnv* env);

}  // namespace jvmbpf::agent
