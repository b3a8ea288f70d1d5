// The native halves of workloads.Resident.
#include <alloca.h>
#include <jni.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum mapping_kind { PRIVATE, SHARED, POPULATED, MOVED, ONLY_READ };

JNIEXPORT jlong Java_workloads_Resident_malloc(JNIEnv* env, jclass type, jint size) {
  (void)env, (void)type;
  return (jlong)memset(malloc(size), 1, size);
}

JNIEXPORT void Java_workloads_Resident_free(JNIEnv* env, jclass type, jlong block) {
  (void)env, (void)type;
  free((void*)block);
}

JNIEXPORT void Java_workloads_Resident_map(JNIEnv* env, jclass type, jint size, jint kind) {
  (void)env, (void)type;
  const int flags =
      (kind == SHARED ? MAP_SHARED : MAP_PRIVATE) | (kind == POPULATED ? MAP_POPULATE : 0);
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
  for (int at = 0; kind == ONLY_READ && at < size; at += 4096) (void)*(volatile char*)&memory[at];
  if (kind != POPULATED && kind != ONLY_READ) memset(memory, 1, size);
  if (kind == MOVED) {
    void* place = mmap(NULL, size, PROT_NONE, MAP_ANONYMOUS | MAP_PRIVATE, -1, 0);
    mremap(memory, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place);
  }
}

JNIEXPORT void Java_workloads_Resident_clear(JNIEnv* env, jclass type, jlong address, jint size) {
  (void)env, (void)type;
  memset((void*)address, 0, size);
}

JNIEXPORT void Java_workloads_Resident_useStack(JNIEnv* env, jclass type, jint size) {
  (void)env, (void)type;
  volatile char* bytes = alloca(size);
  for (int at = size - 1; at >= 0; at -= 4096) bytes[at] = 1;
}

JNIEXPORT void Java_workloads_Resident_protect(JNIEnv* env, jclass type) {
  (void)env, (void)type;
  static char* page;
  static int is_writable;
  if (!page) page = mmap(NULL, 4096, PROT_READ, MAP_ANONYMOUS | MAP_PRIVATE, -1, 0);
  is_writable = !is_writable;
  mprotect(page, 4096, is_writable ? PROT_WRITE : PROT_READ);
}
