#include "userspace/formats/import/perf_frames.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "userspace/formats/import/spelling.h"
#include "userspace/formats/recording/recording_format.h"

namespace jvmbpf {

PerfFrames::Known PerfFrames::read(const PerfFrame& line, bool in_kernel) {
  const std::string_view file = line.file == "inlined" || line.file == "[unknown]" ? "" : line.file;
  const std::string base{file.substr(file.rfind('/') + 1)};
  const bool is_generated =
      (base.starts_with("perf-") && base.ends_with(".map")) || base.starts_with("jitted-");
  const FrameKind kind = in_kernel             ? FrameKind::kKernel
                         : base == "libjvm.so" ? FrameKind::kJvm
                                               : FrameKind::kNative;
  Known known{.is_of_a_jvm = kind == FrameKind::kJvm};
  const std::string_view module = is_generated || file == "[kernel.kallsyms]" ? "" : file;
  if (line.symbol.empty() || line.symbol == "[unknown]") {
    std::string name = base.empty() ? "[unknown]" : base.starts_with('[') ? base : "[" + base + "]";
    if (is_generated) name = "[jit]";
    known.frames = {
        builder_.frame({.name = name, .module = module, .kind = kind, .flags = kFrameUnnamed})};
    return known;
  }
  // perf-map-agent's `unfoldall` gives `La/B;::c->La/D;::e`.
  std::vector<std::string> names{std::string{line.symbol}};
  if (is_generated && line.symbol.starts_with('L')) names = absl::StrSplit(names[0], "->");
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    SpelledFrame spelled = spell_frame(*name, kind);
    if (is_java_frame(spelled.kind)) {
      known.is_of_a_jvm = true;
      if (name + 1 != names.rend()) spelled.kind = FrameKind::kInlined;
    } else if (is_generated) {
      // Other runtimes' names have a colon, which HotSpot's stubs lack.
      const bool is_stub = name->find(':') == std::string::npos;
      spelled = {.name = *name, .kind = is_stub ? FrameKind::kJvm : FrameKind::kC2};
    }
    Frame frame = spelled.frame();
    frame.module = module;
    known.frames.push_back(builder_.frame(frame));
  }
  return known;
}

void PerfFrames::add(const PerfFrame& frame) {
  const bool in_kernel = frame.file.starts_with("[kernel") || frame.file.ends_with(".ko") ||
                         frame.file.find("vmlinux") != std::string_view::npos ||
                         (frame.address >> 48 == 0xffff && frame.symbol != "[unknown]");
  key_.assign(frame.symbol).append(in_kernel ? "\nk" : "\nu").append(frame.file);
  auto known = known_.find(key_);
  if (known == known_.end()) {
    builder_.hold(key_.size() + 2 * sizeof(Known));
    known = known_.emplace(key_, read(frame, in_kernel)).first;
  }
  if (frames_.size() <= recording::kMaxStackDepth)
    frames_.insert(frames_.end(), known->second.frames.begin(), known->second.frames.end());
  are_of_a_jvm_ = are_of_a_jvm_ || known->second.is_of_a_jvm;
  takes_source_line_ = true;
  if (frame.file != "inlined") ++addresses_;
}

bool PerfFrames::add_source_line(std::string_view line) {
  constexpr std::string_view kInlined = " (inlined)";
  if (!std::exchange(takes_source_line_, false) || !line.starts_with("  ")) return false;
  if (parse_perf_title(line).is_certain()) return false;
  line = trim_perf_line(line);
  if (line.ends_with(kInlined)) line.remove_suffix(kInlined.size());
  static const RE2 address{R"(\S\[[0-9a-f]+\]$)"};  // Where there is no source.
  if (line.ends_with(']')) return RE2::PartialMatch({line.data(), line.size()}, address);
  const std::size_t colon = line.rfind(':');
  Frame frame = builder_.profile().frames[frames_.back()];
  if (colon == std::string_view::npos ||
      !absl::SimpleAtoi(std::string{line.substr(colon + 1)}, &frame.line))
    return false;
  frame.file = line.substr(0, colon);
  if (frame.line != 0) frames_.back() = builder_.frame(frame);
  return true;
}

void PerfFrames::clear() {
  frames_.clear();
  addresses_ = 0;
  are_of_a_jvm_ = takes_source_line_ = false;
}

ImportedStack PerfFrames::stack(bool is_call_chain) {
  constexpr std::size_t kDefaultMaxStack = 127;  // kernel.perf_event_max_stack
  if (!is_call_chain && !frames_.empty()) return builder_.stack(frames_, "no call chain");
  return builder_.stack(frames_, addresses_ == kDefaultMaxStack ? "too deep" : "");
}

}  // namespace jvmbpf
