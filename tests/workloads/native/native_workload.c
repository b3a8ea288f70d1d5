// Usage: native_workload MODE CPU_SECONDS. Built without frame pointers.
#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/workloads/native/burn.h"

static char** arguments;
static volatile sig_atomic_t released;

KEEP_FRAME void leaf(void){BURN(1000000)} KEEP_FRAME void middle(void) { leaf(); }
KEEP_FRAME void run_spin(void) { middle(); }

// The PLT entry is one jump, on which some CPUs take no tick unless they must wait to fetch it.
KEEP_FRAME void run_plt(void) {
  for (long i = 0; i < 200000; ++i) {
#ifdef __x86_64__
    if (i % 256 == 0) __asm__ volatile("clflush labs@PLT(%rip)");
#endif
    volatile long result = labs(i);
    (void)result;
  }
}

KEEP_FRAME void run_vdso(void) {
  struct timespec time;
  for (int i = 0; i < 20000; ++i) clock_gettime(CLOCK_MONOTONIC, &time);
}

KEEP_FRAME void on_signal(int number) {
  (void)number;
  leaf();
}
KEEP_FRAME void run_signal(void) { raise(SIGUSR2); }

KEEP_FRAME void descend(int depth) {
  if (depth == 1) {
    leaf();
  } else {
    descend(depth - 1);
  }
}
KEEP_FRAME void run_deep(void) { descend(1500); }

KEEP_FRAME void run_all(void) {
  run_spin();
  run_plt();
  run_vdso();
  run_signal();
  run_deep();
}

KEEP_FRAME void run_dlopen(void) {
  static void (*entry)(void);
  if (!released) {
    middle();
    return;
  }
  if (!entry) {
    void* plugin = dlopen("libplugin.so", RTLD_NOW);
    if (plugin) entry = (void (*)(void))dlsym(plugin, "plugin_entry");
    if (!entry) errx(1, "%s", dlerror());
  }
  entry();
}

KEEP_FRAME void run_exec(void) {
  middle();
  if (!released) return;
  execl(arguments[0], arguments[0], "vdso", arguments[2], NULL);
  err(1, "exec");
}

static const struct {
  const char* name;
  void (*run)(void);
} kModes[] = {{"spin", run_spin}, {"plt", run_plt}, {"vdso", run_vdso},     {"signal", run_signal},
              {"deep", run_deep}, {"all", run_all}, {"dlopen", run_dlopen}, {"exec", run_exec}};

static void release(int number) { released = number; }

int main(int count, char** words) {
  if (count != 3) errx(2, "usage: native_workload MODE CPU_SECONDS");
  arguments = words;
  void (*run)(void) = NULL;
  for (size_t i = 0; i < sizeof(kModes) / sizeof(kModes[0]); ++i) {
    if (strcmp(words[1], kModes[i].name) == 0) run = kModes[i].run;
  }
  if (!run) errx(2, "no mode %s", words[1]);

  signal(SIGUSR1, release);
  signal(SIGUSR2, on_signal);
  puts("ready");
  fflush(stdout);
  const double end = strtod(words[2], NULL) * CLOCKS_PER_SEC;
  // Reading the clock is a system call, so a long run does it seldom.
  const int runs_between = end > CLOCKS_PER_SEC * 0.1 ? 10 : 1;
  while ((double)clock() < end) {
    for (int i = 0; i < runs_between; ++i) run();
  }
  return 0;
}
