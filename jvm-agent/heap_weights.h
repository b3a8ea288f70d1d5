// How many bytes an object that the JVM has sampled stands for.
//
// The JVM means to sample bytes at exponential distances. Before JDK 25 it loses
// count whenever an object goes outside the TLAB, or a collection takes the TLAB away: it adds the
// TLAB's free space as if that had been used, and samples whichever object begins the next TLAB.
// So there it is asked for more samples than are kept, and their weights are scaled to what the
// thread has really allocated.
#pragma once

#include <jni.h>

#include <cstdint>

namespace jvmbpf::agent {

// Returns the JVM's interval, for a recorder that wants a sample in each `wanted` bytes.
std::uint32_t start_heap_weights(std::uint32_t wanted, bool must_see_humongous);

// On the thread that has just made it.
std::uint64_t heap_weight(jobject local, std::uint64_t size);

}  // namespace jvmbpf::agent
