// Each line of input is a count. Every function below then allocates that many blocks of 10,000
// bytes, and "done" answers it.
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/workloads/native/burn.h"

enum { kSize = 10000 };
static void* volatile block;

KEEP_FRAME void by_malloc(void) { block = malloc(kSize); }
KEEP_FRAME void by_calloc(void) { block = calloc(kSize / 10, 10); }
KEEP_FRAME void by_realloc(void) { block = realloc(NULL, kSize); }
KEEP_FRAME void by_aligned_alloc(void) { block = aligned_alloc(16, kSize); }
KEEP_FRAME void by_memalign(void) { block = memalign(64, kSize); }
KEEP_FRAME void by_posix_memalign(void) {
  void* aligned = NULL;
  block = posix_memalign(&aligned, 64, kSize) == 0 ? aligned : NULL;
}

int main(void) {
  void (*const ways[])(void) = {by_malloc,        by_calloc,   by_realloc,
                                by_aligned_alloc, by_memalign, by_posix_memalign};
  setlinebuf(stdout);
  puts("ready");
  for (char line[64]; fgets(line, sizeof(line), stdin);) {
    for (long i = 6 * strtol(line, NULL, 10); i > 0; --i) {
      ways[i % 6]();
      free(block);
    }
    puts("done");
  }
  return 0;
}
