#pragma once

#include "tests/support/child.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

// tools/guest takes its kernels from Debian 12's archive. It shares files with their owners, and
// programs such as mount fail in a guest unless theirs is root.
#define REQUIRE_GUEST()                                                                          \
  REQUIRE_ROOT();                                                                                \
  SKIP_UNLESS(::jvmbpf::test::on_path("qemu-system-x86_64") &&                                   \
                  ::jvmbpf::test::run({"grep", "-q", "^12", "/etc/debian_version"}).status == 0, \
              "needs QEMU on Debian 12")

namespace jvmbpf::test {

// Runs `command` under an emulated Debian kernel. What it writes in `results` stays.
inline Outcome run_in_guest(const Command& command, const TempDir& results,
                            const std::string& kernel = "6.1", Nanos limit = 580 * kSecond) {
  const Command guest{source_path("tools/guest"),
                      "--kernel",
                      kernel,
                      "--timeout",
                      "500",
                      "--read",
                      build_path(""),
                      "--write",
                      results.path()};
  return Child{guest + command}.wait(limit);
}

}  // namespace jvmbpf::test
