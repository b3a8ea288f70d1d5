// The JVM seeds its heap sampler with the address of each new thread, and malloc hands out the same
// few again and again. So threads that live briefly are all sampled at the same few bytes, and read
// from half to twice the truth. The agent draws the distance to a thread's next sample itself.
#pragma once

#include <cstdint>

namespace jvmbpf::agent {

// `interval` is the JVM's.
void start_sample_distances(std::uint32_t interval);

// Both act on the calling thread: as it starts, and when an object of that size has been sampled.
void draw_first_distance();
void draw_next_distance(std::uint64_t size);

}  // namespace jvmbpf::agent
