#pragma once

#include <cstdint>

#include "userspace/profile/profile.h"

namespace jvmbpf::test {

// The first bytes of an input choose what is done with the profile that the rest holds.
struct Showing {
  std::uint8_t event = 0;
  std::uint8_t output = 0;
  std::uint16_t options = 0;  // A bit for each option of the view.
};

// How many values of Showing::output differ.
std::uint8_t output_count();

// Checks what Profile promises, and then makes one report of it.
void check_and_show(Profile& profile, Showing showing);

}  // namespace jvmbpf::test
