#include "userspace/query/frame_name.h"

#include <algorithm>
#include <array>

namespace jvmbpf {
namespace {

// Removes one type from the front of a descriptor, and gives it as Java source spells it.
std::string take_java_type(std::string_view& descriptor) {
  constexpr std::string_view kCodes = "BCDFIJSZ";
  constexpr std::array kPrimitives{"byte", "char", "double", "float",
                                   "int",  "long", "short",  "boolean"};
  std::string dimensions;
  for (; descriptor.size() > 1 && descriptor.front() == '['; descriptor.remove_prefix(1)) {
    dimensions += "[]";
  }
  if (const std::size_t code = kCodes.find(descriptor.front()); code != std::string_view::npos) {
    descriptor.remove_prefix(1);
    return kPrimitives[code] + dimensions;
  }
  const std::size_t end = std::min(descriptor.find(';'), descriptor.size() - 1);
  std::string name{descriptor.substr(1, end == 0 ? 0 : end - 1)};
  std::ranges::replace(name, '/', '.');
  descriptor.remove_prefix(end + 1);
  return name + dimensions;
}

std::string java_parameters(std::string_view descriptor) {
  descriptor = descriptor.substr(1, descriptor.find(')') - 1);
  std::string text = "(";
  while (!descriptor.empty()) {
    if (text.size() > 1) text += ", ";
    text += take_java_type(descriptor);
  }
  return text + ")";
}

}  // namespace

std::string display_name(const Frame& frame, const View& view) {
  std::string name{frame.name};
  if (view.signatures && frame.signature.starts_with('(')) {
    name +=
        is_java_frame(frame.kind) ? java_parameters(frame.signature) : std::string{frame.signature};
  }
  if (view.lines && frame.line != 0) name += ":" + std::to_string(frame.line);
  if (view.annotate) name += kind_suffix(frame.kind);
  return name;
}

std::string_view kind_suffix(FrameKind kind) {
  constexpr std::array kSuffixes{"", "_[k]", "_[0]", "_[1]", "_[j]", "_[i]", "", "", "_[0]"};
  static_assert(kSuffixes.size() == kFrameKindCount);
  const auto index = static_cast<std::size_t>(kind);
  return index < kSuffixes.size() ? kSuffixes[index] : "";
}

std::string_view kind_name(FrameKind kind) {
  constexpr std::array kNames{"native",  "kernel", "interpreted", "c1",    "c2",
                              "inlined", "jvm",    "label",       "python"};
  static_assert(kNames.size() == kFrameKindCount);
  const auto index = static_cast<std::size_t>(kind);
  return index < kNames.size() ? kNames[index] : "native";
}

std::string cut_label(std::string_view reason) { return "[cut: " + std::string{reason} + "]"; }

}  // namespace jvmbpf
