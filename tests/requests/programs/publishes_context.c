// Publishes a trace context as OpenTelemetry's SDKs do. It is built as a program, or as a library
// and, with LOADER, a program that opens that.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef LOADER
int main(int count, char** arguments) {
  (void)count;
  return ((int (*)(void))dlsym(dlopen(arguments[1], RTLD_NOW), "main"))();
}
#else

__thread const void* volatile otel_thread_ctx_v1;
__thread char other_variables[OTHER_BYTES] = {1};

static const char kPayload[] =
    "\x0a\x1a\x0a\x18\x0a\x0cservice.name\x12\x08\x0a\x06orders"
    "\x12\x26\x0a\x1athreadlocal.schema_version\x12\x08\x0a\x06tls_v1"
    "\x12\x3b\x0a\x1dthreadlocal.attribute_key_map\x12\x1a\x2a\x18"
    "\x0a\x0c\x0a\x0ahttp.route\x0a\x08\x0a\x06tenant";

struct record {
  uint8_t trace[16], span[8], is_valid, flags;
  uint16_t size;
  char attributes[32];
};

static void publish(void) {
  const int fd = memfd_create("OTEL_CTX", 0);
  if (ftruncate(fd, 4096) != 0) _exit(1);
  const struct {
    char signature[8];
    uint32_t version, size;
    uint64_t published_at;
    const char* payload;
  } header = {"OTEL_CTX", 2, sizeof(kPayload) - 1, 1, kPayload};
  memcpy(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0), &header, sizeof(header));
}

static void spin(void) {
  for (volatile int i = 0; i < 1000000; i++) {
  }
}

__attribute__((noinline)) void in_trace(void) { spin(), usleep(20000), other_variables[0]++; }
__attribute__((noinline)) void in_invalid_record(void) { spin(), other_variables[0] += 2; }
__attribute__((noinline)) void outside(void) { spin(), other_variables[0] += 3; }

int main(void) {
  static const struct record valid = {{0xab, [15] = 1}, {1}, 1, 0, 17, "\0\5/cart\1\1a\1\2zz\7\1?"};
  static const struct record invalid = {{0xcd}, {1}, 0, 0, 0, ""};
  publish();
  puts("ready");
  fflush(stdout);
  for (;;) {
    otel_thread_ctx_v1 = &valid;
    in_trace();
    otel_thread_ctx_v1 = &invalid;
    in_invalid_record();
    otel_thread_ctx_v1 = NULL;
    outside();
  }
}
#endif
