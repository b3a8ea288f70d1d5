#include "symbolizer/python/code_counter.h"

#include <array>
#include <memory>

namespace jvmbpf {

// The counter is followed by a table that has code objects by their numbers.
bool counts_code_where_expected(const PythonObjects& objects, std::uint64_t interpreter) {
  constexpr std::size_t kSlots = 4096;
  constexpr std::uint32_t kVersionAfterFirstLine = 24, kCheckedSlots = 8;
  struct FunctionState {
    std::uint32_t next_version;
    std::array<std::array<PythonObjects::Object, 2>, kSlots> functions_and_code;
  };
  const PythonRelease& release = objects.release();
  const auto state = std::make_unique<FunctionState>();
  if (!objects.memory().read(VirtAddr{interpreter + release.likely_code_counter}, state.get(),
                             sizeof(FunctionState))) {
    return false;
  }
  std::uint32_t checked = 0;
  for (std::size_t slot = 0; slot < kSlots && checked < kCheckedSlots; ++slot) {
    const PythonObjects::Object code = state->functions_and_code[slot][1];
    if (code == 0) continue;
    const auto version = static_cast<std::uint32_t>(
        objects.word(code + release.walk.code.first_line + kVersionAfterFirstLine));
    if (version % kSlots != slot || version >= state->next_version) return false;
    ++checked;
  }
  return checked == kCheckedSlots;
}

}  // namespace jvmbpf
