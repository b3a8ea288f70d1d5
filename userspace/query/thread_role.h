#pragma once

#include <cstdint>
#include <vector>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// The HTML report knows these by number.
enum class ThreadRole : std::uint8_t { kApplication, kGc, kCompiler };

// The kernel keeps 15 bytes of a name: the first, or from JDK 26 the two ends.
constexpr const char* kGcThreadPattern =
    "^(GC Thread#|GC task thread|Gang worker#|G1 |CMS |Concurrent Mark|ParGC "
    "Thread|Shen(and|Worker|Control|Uncommit|Regulator)"
    "|[ZX](Worker|Driver|Director|Uncommitter|Unmapper|Stat)|RuntimeWorker#|Runtime\\.\\.(rker|ker)"
    "#)";
constexpr const char* kCompilerThreadPattern =
    "^(C[12] Comp(ilerThre|\\.\\.)|JVMCI.*Compil|JVMCI-n|Sweeper thread)";

// By StackId. The VM thread has other jobs too, but it does all the work of the serial collector.
std::vector<std::uint8_t> collecting_stacks(const Profile& profile);

// Tells HotSpot's collector and compiler threads by their names.
ThreadRole thread_role(const Profile& profile, ThreadId id);

}  // namespace jvmbpf
