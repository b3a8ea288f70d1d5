#pragma once

// What a recording of workloads.Everything with the events below must show.

#include <gmock/gmock.h>

#include "tests/support/recorder.h"

namespace jvmbpf::test {

inline const Command kEventsOfEverything{"-e",    "wall", "-e",     "lock", "-e",
                                         "alloc", "-e",   "malloc", "-e",   "exceptions"};

inline void expect_each_event_of_everything(const std::string& file) {
  for (const auto& [event, frames] : std::vector<std::pair<std::string, Patterns>>{
           {"wall", {"*Everything.main", "*Everything.spin"}},
           {"wall",
            {"*Everything.main", "*Everything.contend", "java.lang.Thread.sleep*",
             "do_syscall_64"}},
           {"lock", {"java.lang.Thread.run", "*Everything.awaitMonitor"}},
           {"lock", {"java.lang.Thread.run", "*Everything.awaitLock"}},
           {"alloc", {"*Everything.main", "*Everything.keep", "byte[]"}},
           {"malloc", {"*Everything.main", "*Everything.allocateNative"}},
           {"exceptions", {"*Everything.main", "*Everything.fail"}}}) {
    const Stacks stacks = stacks_of(file, {"-e", event});
    EXPECT_GT(stacks.complete().with_in_order(frames).total(), 0) << event << "\n" << stacks;
  }
}

inline void expect_threads_of_everything(const std::string& dump) {
  EXPECT_THAT(dump, testing::HasSubstr("workloads.Everything.main"));
  EXPECT_THAT(dump, testing::HasSubstr("java.lang.ref.ReferenceQueue.remove"));
}

}  // namespace jvmbpf::test
