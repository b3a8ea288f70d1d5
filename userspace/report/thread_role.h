#pragma once

#include <cstdint>
#include <vector>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// The HTML report knows these by number.
enum class ThreadRole : std::uint8_t { kApplication, kGc, kCompiler };

// The kernel keeps the first 15 bytes of a name.
constexpr const char* kGcThreadPattern =
    "^(GC Thread#|GC task thread|Gang worker#|G1 |CMS |Concurrent Mark|ParGC Thread|Shenandoah "
    "|[ZX](Worker|Driver|Director|Uncommitter|Unmapper|Stat)|RuntimeWorker#)";
constexpr const char* kCompilerThreadPattern =
    "^(C[12] CompilerThre|JVMCI.*Compil|JVMCI-native|Sweeper thread)";

// By StackId. The VM thread has other jobs too, but it does all the work of the serial collector.
std::vector<bool> collecting_stacks(const Profile& profile);

// Tells HotSpot's collector and compiler threads by their names.
ThreadRole thread_role(const Profile& profile, ThreadId id);

}  // namespace jvmbpf
