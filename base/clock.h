#pragma once

#include <ctime>

#include "base/types.h"

namespace jvmbpf {

inline Nanos now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

}  // namespace jvmbpf
