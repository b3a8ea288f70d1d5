#pragma once

// Brings the names that other tools print to the spelling of our own recordings.

#include <string>
#include <string_view>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// A frame that owns its name.
struct SpelledFrame {
  std::string name;
  std::string signature{};
  std::uint32_t line = 0;
  FrameKind kind = FrameKind::kNative;

  [[nodiscard]] Frame frame() const {
    return {.name = name, .signature = signature, .line = line, .kind = kind};
  }
};

// `com/x/Y.m`, `Lcom/x/Y;::m` and `void com.x.Y.m(int)` become `com.x.Y.m`, and `_Z1fi+0x1c` `f`.
// `kind` is what the file says. A suffix such as `_[k]` overrides it, and kNative becomes kC2 for
// what can only be Java.
SpelledFrame spell_frame(std::string_view text, FrameKind kind = FrameKind::kNative);

// `a.B.c` may be Go or Python too. In the stacks from `first` on, it becomes Java if they have any.
void settle_java_frames(Profile& profile, std::size_t first);

// As `[unknown]`, `libfoo.so+0x1a40` and a bare path or address do.
bool stands_for_a_name(const std::string& name);

// "java.lang.String[]" from "[Ljava/lang/String;". A hidden class loses its address.
std::string spell_java_class(std::string_view name);

}  // namespace jvmbpf
