#pragma once

namespace jvmbpf::test {

// Runs the current test again as the first process of new PID, mount and network namespaces,
// takes over its verdict and returns true. Returns false in there.
bool ran_in_own_namespaces();

}  // namespace jvmbpf::test

// The rest of the test runs where `record -a` sees only what the test starts, and where processes
// and mounts end with it. Checks that may skip go before this.
#define IN_OWN_NAMESPACES() \
  if (::jvmbpf::test::ran_in_own_namespaces()) return
