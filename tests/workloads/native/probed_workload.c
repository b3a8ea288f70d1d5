// Usage: probed_workload. Each line of input is "ACTION COUNT", and "done ACTION" answers it. As
// arguments, ACTION COUNT is done at once.
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/native/burn.h"

KEEP_FRAME void counted_function(void){BURN(1)} KEEP_FRAME void first_caller(void) {
  counted_function();
}
KEEP_FRAME void second_caller(void) { counted_function(); }
KEEP_FRAME void window_opens(void){BURN(2)} KEEP_FRAME void window_closes(void){BURN(3)} KEEP_FRAME
    void work_inside(void){BURN(5000000)} KEEP_FRAME
    void work_outside(void){BURN(5000001)} KEEP_FRAME void ask_for_parent(void) {
  syscall(SYS_getppid);
}

KEEP_FRAME void call_plugin(void) {
  void* plugin = dlopen("libplugin.so", RTLD_NOW);
  if (!plugin) errx(1, "%s", dlerror());
  ((void (*)(void))dlsym(plugin, "plugin_entry"))();
}

static void act(const char* action, long count) {
  for (long i = 0; i < count; ++i) {
    if (strcmp(action, "calls") == 0) {
      (i % 4 == 0 ? second_caller : first_caller)();
    } else if (strcmp(action, "syscalls") == 0) {
      ask_for_parent();
    } else if (strcmp(action, "plugin") == 0) {
      call_plugin();
    } else if (strcmp(action, "windows") == 0) {
      window_opens();
      work_inside();
      first_caller();
      window_closes();
      work_outside();
      second_caller();
    } else {
      errx(2, "no action %s", action);
    }
  }
}

int main(int count, char** words) {
  if (count == 3) {
    act(words[1], strtol(words[2], NULL, 10));
    return 0;
  }
  setlinebuf(stdout);
  puts("ready");
  for (char line[64]; fgets(line, sizeof(line), stdin);) {
    char* number = line + strcspn(line, " ");
    if (*number != ' ') break;
    *number++ = '\0';
    act(line, strtol(number, NULL, 10));
    printf("done %s\n", line);
  }
  return 0;
}
