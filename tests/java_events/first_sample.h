#pragma once

#include <unistd.h>

#include "tests/support/recorder.h"
#include "userspace/formats/input.h"

namespace jvmbpf::test {

// Has the workload cause events until the recording has one, so its hooks and probes are in.
inline void touch_until_sampled(const Child& jvm, const Recorder& recorder) {
  jvm.wait_for(
      [&] {
        jvm.send_line("touch");
        ::usleep(100'000);
        const auto profile = load_profile({recorder.file()});
        return profile && !profile->samples.empty();
      },
      "its first sample");
}

}  // namespace jvmbpf::test
