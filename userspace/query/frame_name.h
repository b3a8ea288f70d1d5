#pragma once

#include <string>
#include <string_view>

#include "base/frame.h"
#include "userspace/query/view.h"

namespace jvmbpf {

// The frame's name with what `--signatures`, `--lines` and `--annotate` add: `a.B.c(int):12_[j]`.
// Control characters are kept: each format makes text safe in its own way.
std::string display_name(const Frame& frame, const View& view);

// `_[k]`, `_[0]`, `_[1]`, `_[j]`, `_[i]`, or nothing.
std::string_view kind_suffix(FrameKind kind);
// "native", "kernel", "interpreted", "c1", "c2", "inlined", "jvm" or "label".
std::string_view kind_name(FrameKind kind);

// "[cut: REASON]".
std::string cut_label(std::string_view reason);

}  // namespace jvmbpf
