// Follows G1's humongous objects by their address. A young collection frees one only if no handle
// refers to it, weak ones included. They do not move, and each begins a region.
#pragma once

#include <jni.h>

#include <cstdint>

namespace jvmbpf::agent {

struct HumongousObject {
  std::uint32_t region;
  std::uint32_t serial;  // Among the objects that have begun that region, from 1.
};

// Call before the rest. False in a G1 whose regions can't be read.
bool inspect_g1();

// The size from which G1 may call an object humongous; the largest number under other collectors.
std::uint64_t least_humongous_size();

// Must see each new object of that size, since that is how the end of an earlier one at its address
// shows. The serial is 0 if it is not humongous.
HumongousObject note_large_object(jobject local);

bool is_still_there(const HumongousObject& object);

}  // namespace jvmbpf::agent
