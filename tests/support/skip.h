#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>

// Skips the test with a reason. CI provides all that the tests need, so there it is a failure.
#define SKIP_UNLESS(condition, reason)                                           \
  do {                                                                           \
    if (!(condition)) {                                                          \
      if (std::getenv("CI") != nullptr) FAIL() << "skipped in CI: " << (reason); \
      GTEST_SKIP() << (reason);                                                  \
    }                                                                            \
  } while (false)

#define REQUIRE_ROOT() SKIP_UNLESS(::geteuid() == 0, "needs root")

#define REQUIRE_BPF()                                                             \
  SKIP_UNLESS(::geteuid() == 0 && ::access("/sys/kernel/btf/vmlinux", R_OK) == 0, \
              "needs root and a kernel with BTF")
