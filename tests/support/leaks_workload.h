#pragma once

#include "tests/support/child.h"

namespace jvmbpf::test {

// A uprobe gives the process its own copy of the page of code that it is on.
inline void wait_for_malloc_hooks(const Child& jvm) {
  const char* finds_copy =
      "/^[0-9a-f]+-/ { code = / r-xp .*jvmbpf-agent/ } code && /^Anonymous/ && $2 { found = 1 } "
      "END { exit !found }";
  jvm.wait_for(
      [&] {
        return run({"awk", finds_copy, "/proc/" + jvm.pid_text() + "/smaps"}).status == 0;
      },
      "the probe in its agent");
}

}  // namespace jvmbpf::test
