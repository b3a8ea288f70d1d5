#include "userspace/formats/import/spelling.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "symbolizer/elf/symbol_name.h"
#include "symbolizer/jit/java_names.h"
#include "userspace/formats/recording/recording_format.h"
#include "userspace/query/frame_name.h"

namespace jvmbpf {
namespace {

constexpr std::string_view kPrimitiveCodes = "BCDFIJSZ";
constexpr std::array<std::string_view, 8> kPrimitiveNames{"byte", "char", "double", "float",
                                                          "int",  "long", "short",  "boolean"};

bool includes(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// `package.Class.method`, but neither a file nor a part that the C compiler split off.
bool may_be_java(const std::string& name) {
  static const RE2 dotted{R"(([a-z_$][\w$]*\.)*[A-Z$][\w$]*\.[\w$<>\-[:^ascii:]]+)"};
  static const RE2 other{R"(\.(jar|war|so|exe|cold|java|py|js)$)"};
  return RE2::FullMatch(name, dotted) && !RE2::PartialMatch(name, other);
}

// From `(int, a.B[])`, or from a descriptor whose `;` folded stacks have replaced.
std::string java_descriptor(std::string signature) {
  if (!includes(signature, ")")) return "";  // Perf maps cut long names.
  if (!signature.ends_with(')')) {
    std::ranges::replace_if(
        signature, [](char c) { return c == ':' || c == '|'; }, ';');
    return signature;
  }
  std::string descriptor = "(";
  const std::string list = signature.substr(1, signature.size() - 2);
  for (std::string type :
       std::vector<std::string>(absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty()))) {
    for (; type.ends_with("[]"); type.resize(type.size() - 2)) descriptor += '[';
    std::ranges::replace(type, '.', '/');
    const std::size_t primitive =
        std::ranges::find(kPrimitiveNames, type) - kPrimitiveNames.begin();
    descriptor += primitive < kPrimitiveNames.size() ? std::string{kPrimitiveCodes[primitive]}
                                                     : "L" + type + ";";
  }
  return descriptor + ")";
}

// Go's `net/http.Serve` has a package where Java has a class.
bool is_internal_class_name(const std::string& text) {
  static const RE2 pattern{R"((?:[\w$]+/)+(?:[A-Z]|[\w\-]*\$).*)"};
  return RE2::FullMatch(text, pattern);
}

std::optional<SpelledFrame> spell_java(const std::string& text, FrameKind kind) {
  // Result, class, separator, method, parameters, line.
  static const RE2 method_name{R"(([\w$.\[\]/]+ )?([\w$/.+\-[:^ascii:]]+)(;::|;\.?|:::|:\.|::|\.))"
                               R"(([\w$<>\-[:^ascii:]]+)(\(.*?)?(?::(\d{1,9}))?)"};
  static const RE2 only_java{R"(^(java|javax|jdk|sun)\.[a-z]|\$\$Lambda)"};
  std::string result, owner, separator, method, parameters, line;
  if (!RE2::FullMatch(text, method_name, &result, &owner, &separator, &method, &parameters, &line))
    return std::nullopt;
  static const RE2 file_ending{"php|jsx?|tsx?|py|rb|java|kt|scala"};
  if (separator == "." && parameters.empty() && !is_java_frame(kind) &&
      RE2::FullMatch(method, file_ending))
    return std::nullopt;
  const bool is_signature = separator != "." && separator != "::";
  // FlameGraph's scripts drop the L of a class that has a package.
  const bool starts_with_l =
      owner.size() > 1 && owner[0] == 'L' &&
      (separator[0] == ';' ||
       (includes(owner, "/") ? separator != "." && absl::ascii_islower(owner[1]) : is_signature));
  if (starts_with_l) owner.erase(0, 1);
  const bool is_internal = is_signature || is_internal_class_name(owner);
  if ((separator == "::" && !is_internal) || (!result.empty() && parameters.empty()))
    return std::nullopt;
  SpelledFrame frame{spell_java_class(owner) + "." + method, parameters, 0, kind};
  if (!line.empty()) frame.line = std::stoul(line);
  if (!is_java_frame(kind) &&
      (is_internal || !result.empty() || RE2::PartialMatch(frame.name, only_java))) {
    frame.kind = FrameKind::kC2;
  }
  if (is_java_frame(frame.kind)) {
    frame.signature = java_descriptor(std::move(frame.signature));
  } else if (includes(owner, "/") || !may_be_java(frame.name)) {
    return std::nullopt;
  }
  return frame;
}

// `tool+0x1a40` is how we name code by its place in a file, of which the first page has none.
void drop_offset(std::string& name) {
  static const RE2 offset{R"((.+)\+(?:0x([0-9a-f]+)|\d+)(?:/0x[0-9a-f]+)?)"};
  static const RE2 file{R"(^\[|\.so(\.|$))"};
  static const RE2 function{R"(^_Z|::|[(`])"};
  std::string base, hex;
  if (!includes(name, "+") || !RE2::FullMatch(name, offset, &base, &hex)) return;
  if (RE2::PartialMatch(base, function) || (hex.size() <= 3 && !RE2::PartialMatch(base, file)))
    name = base;
}

// Where the bracket opens that closes at `end`.
std::size_t opening_bracket(std::string_view text, std::size_t end) {
  int depth = 0;
  for (std::size_t at = end + 1; at-- > 0;) {
    depth += static_cast<int>(text[at] == ')') - static_cast<int>(text[at] == '(');
    if (depth == 0) return at;
  }
  return 0;
}

// A template's name starts with its result: `std::pair<int, int> f<int>`.
void drop_result_type(std::string& name) {
  if (!name.ends_with('>') || includes(name, "operator")) return;
  int depth = 0;
  for (std::size_t at = name.size(); at-- > 0;) {
    if (name[at] == '>' || name[at] == ')') ++depth;
    if (name[at] == '<' || name[at] == '(') --depth;
    if (name[at] == ' ' && depth == 0) return void(name.erase(0, at + 1));
  }
}

// Python's `run (app.py:12)` and `app.py:12(run)` have brackets too.
void split_parameters(SpelledFrame& frame) {
  static const RE2 ending{R"((.*\)(?: const| volatile| &&?)*)(?: \[clone [^\]]*\])*)"};
  static const RE2 function{R"((?:.*::.*\S|operator.+|[A-Za-z_]\w*|.*<.*>))"};
  std::string whole;
  if (!includes(frame.name, ")") || !RE2::FullMatch(frame.name, ending, &whole)) return;
  const std::size_t open = opening_bracket(whole, whole.rfind(')'));
  const std::string name = whole.substr(0, open);
  if (name.ends_with("operator") || absl::ascii_isdigit(whole[open + 1]) ||
      !RE2::FullMatch(name, function))
    return;
  frame.name = name;
  frame.signature = whole.substr(open);
  drop_result_type(frame.name);
}

SpelledFrame spell_native(std::string name, FrameKind kind) {
  static const RE2 version_or_hash{
      R"((.)(?:@@?[A-Z]+_(?:\d+(?:\.\w+)+|PRIVATE)|::h[0-9a-f]{16})$)"};
  RE2::Replace(&name, version_or_hash, R"(\1)");
  DemangledName plain = demangle(name);
  SpelledFrame frame{to_valid_utf8(plain.name), to_valid_utf8(plain.signature), 0, kind};
  // Our demangler keeps a thunk's parameters.
  if (!is_mangled(name) && !includes(name, " thunk to ")) split_parameters(frame);
  return frame;
}

}  // namespace

std::string spell_java_class(std::string_view name) {
  constexpr std::size_t kMostDimensions = 255;
  const std::size_t dimensions = name.find_first_not_of('[');
  if (dimensions > kMostDimensions) return std::string{name};
  const std::string_view element = name.substr(dimensions);
  const std::size_t primitive = kPrimitiveCodes.find(element);
  const bool is_primitive = element.size() == 1 && primitive != std::string_view::npos;
  if (dimensions > 0 && !is_primitive && !element.ends_with(';')) return std::string{name};
  // Flight Recorder puts a hash after a hidden class's address, and each call drops one.
  std::string spelled = dimensions > 0 && is_primitive ? std::string{kPrimitiveNames[primitive]}
                                                       : java_class_name(java_class_name(element));
  for (std::size_t i = 0; i < dimensions; ++i) spelled += "[]";
  return spelled;
}

bool stands_for_a_name(const std::string& name) {
  static const RE2 pattern{
      R"(\[(unknown|jit|python|unloaded|missing frames|kernel)\]|unknown|stale_jmethodID)"
      R"(|(.*\+)?0x[0-9a-f]+|/.*|[^ ]*\.so(\.\d+)*)"};
  return RE2::FullMatch(name, pattern);
}

SpelledFrame spell_frame(std::string_view text, FrameKind kind) {
  if (kind == FrameKind::kPython) {
    if (text.ends_with(kind_suffix(kind))) text.remove_suffix(kind_suffix(kind).size());
    return {.name = to_valid_utf8(text), .kind = kind};
  }
  for (const FrameKind each : {FrameKind::kKernel, FrameKind::kInterpreted, FrameKind::kC1,
                               FrameKind::kC2, FrameKind::kInlined}) {
    if (!text.ends_with(kind_suffix(each))) continue;
    text.remove_suffix(kind_suffix(each).size());
    kind = each;
    break;
  }
  std::string name = to_valid_utf8(text);
  const bool is_plain = name.find_first_of(".:;(+@") == std::string::npos && !is_mangled(name);
  if (is_plain || name.size() > recording::kMaxStringSize)
    return {.name = std::move(name), .kind = kind};
  drop_offset(name);
  if (kind == FrameKind::kNative || is_java_frame(kind)) {
    if (auto java = spell_java(name, kind)) return std::move(*java);
  }
  if (is_java_frame(kind)) return {.name = std::move(name), .kind = kind};
  return spell_native(std::move(name), kind);
}

void settle_java_frames(Profile& profile, std::size_t first) {
  const std::span nodes = std::span{profile.stacks}.subspan(first);
  absl::flat_hash_map<FrameId, FrameId> settled;
  bool has_java = false;
  for (const StackNode& node : nodes) {
    if (!settled.try_emplace(node.frame, node.frame).second || has_java) continue;
    const Frame frame = profile.frames[node.frame];
    has_java = is_java_frame(frame.kind) && may_be_java(std::string{frame.name});
  }
  if (!has_java) return;
  settled.clear();
  for (StackNode& node : nodes) {
    const auto [entry, is_new] = settled.try_emplace(node.frame, node.frame);
    if (Frame frame = is_new ? profile.frames[node.frame] : Frame{};
        frame.kind == FrameKind::kNative && frame.module.empty() && is_new &&
        may_be_java(std::string{frame.name})) {
      const std::string descriptor = java_descriptor(std::string{frame.signature});
      frame.signature = descriptor;
      frame.kind = FrameKind::kC2;
      entry->second = profile.frames.intern(frame);
    }
    node.frame = entry->second;
  }
}

}  // namespace jvmbpf
