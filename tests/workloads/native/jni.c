// The native halves of the Java workloads.
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <poll.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "tests/workloads/native/burn.h"

JNIEXPORT jlong Java_workloads_JniCalls_mix(JNIEnv* env, jclass type, jlong x) {
  (void)env, (void)type;
  return x ^ 0x5bd1e995;
}

KEEP_FRAME jlong call_back_into_java(JNIEnv* env, jclass type, jlong x) {
  static jmethodID inner;
  if (!inner) inner = (*env)->GetStaticMethodID(env, type, "inner", "(J)J");
  return (*env)->CallStaticLongMethod(env, type, inner, x);
}

JNIEXPORT jlong Java_workloads_Callback_viaC(JNIEnv* env, jclass type, jlong x) {
  return call_back_into_java(env, type, x);
}

JNIEXPORT int64_t foreign_apply(int64_t (*upcall)(int64_t), int64_t x) {
  BURN(200)
  return upcall(x);
}

// The kernel ends a read of /dev/zero early when a signal is pending, even with SA_RESTART.
JNIEXPORT jboolean Java_workloads_Blocking_readZeros(JNIEnv* env, jclass type) {
  (void)env, (void)type;
  static char buffer[16 << 20];
  const int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return JNI_FALSE;
  const ssize_t size = read(fd, buffer, sizeof(buffer));
  close(fd);
  return size == (ssize_t)sizeof(buffer);
}

// None of these calls restarts after a handler has run.
JNIEXPORT jint Java_workloads_Blocking_waitBriefly(JNIEnv* env, jclass type) {
  (void)env, (void)type;
  const struct timespec moment = {.tv_nsec = 1000};
  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  struct epoll_event event;
  int interrupted = epoll_wait(epoll, &event, 1, 1) < 0 && errno == EINTR;
  close(epoll);
  for (int i = 0; i < 10; ++i) {
    interrupted += nanosleep(&moment, NULL) < 0 && errno == EINTR;
    interrupted += ppoll(NULL, 0, &moment, NULL) < 0 && errno == EINTR;
  }
  return interrupted;
}
