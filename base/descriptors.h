#pragma once

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

namespace jvmbpf {

// For a child that may outlive us, and must not keep our events, locks or terminal alive.
inline void close_all_descriptors_but(std::vector<int> kept) {
  const auto close_between = [](unsigned first, unsigned last) {
    if (first > last || ::syscall(SYS_close_range, first, last, 0) == 0) return;
    rlimit limit{};  // Linux 5.8 lacks that call.
    ::getrlimit(RLIMIT_NOFILE, &limit);
    for (unsigned fd = first; fd <= last && fd < limit.rlim_cur; ++fd) {
      ::close(static_cast<int>(fd));
    }
  };
  std::ranges::sort(kept);
  unsigned first = 0;
  for (const int fd : kept) {
    if (fd > 0) close_between(first, fd - 1);
    first = fd + 1;
  }
  close_between(first, ~0U);
}

}  // namespace jvmbpf
