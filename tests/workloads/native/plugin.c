// The library that native_workload loads while it runs.
#include "tests/workloads/native/burn.h"

KEEP_FRAME void plugin_leaf(void){BURN(1000000)}

KEEP_FRAME void plugin_entry(void) {
  plugin_leaf();
}
