#include "userspace/findings/call_site.h"

#include <fmt/core.h>

#include <map>

#include "userspace/findings/heaviest.h"
#include "userspace/query/code_owner.h"

namespace jvmbpf {
namespace {

std::string at_line(std::string_view method, std::uint32_t line) {
  return line == 0 ? std::string{method} : fmt::format("{}:{}", method, line);
}

// The node that the caller called, or kEmptyStack.
StackId callee_of_caller(const Profile& profile, const OwnCode& own, StackId call) {
  StackId of_library = kEmptyStack;
  for (StackId id = call; id != kEmptyStack; id = profile.stacks[raw(id)].parent) {
    const StackId parent = profile.stacks[raw(id)].parent;
    if (parent == kEmptyStack) break;
    const FrameId caller = profile.stacks[raw(parent)].frame;
    if (own.contains(caller)) return id;
    if (of_library == kEmptyStack && is_written_outside_jdk(profile.frames[caller]))
      of_library = id;
  }
  return of_library;
}

}  // namespace

bool is_written_outside_jdk(const Frame& frame) {
  return is_managed_frame(frame.kind) && (frame.flags & kFrameUnnamed) == 0 &&
         !is_platform_code(frame);
}

std::string CallSite::sentence(std::string_view of_what) const {
  if (method.empty()) return {};
  return fmt::format(" {:.0f}% of {} was under {}{}{}.", 100 * share, of_what, text,
                     callee.empty() ? "" : ", which calls ", callee);
}

CallSite heaviest_caller(const Profile& profile, const OwnCode& own, const StackWeights& calls) {
  using Line = std::pair<std::uint32_t, std::string_view>;  // With its callee.
  std::map<std::string_view, double> methods;
  std::map<std::string_view, std::map<Line, double>> lines;
  double whole = 0;
  for (const auto& [call, weight] : calls) {
    whole += weight;
    const StackId id = callee_of_caller(profile, own, call);
    if (id == kEmptyStack) continue;
    const StackNode& node = profile.stacks[raw(id)];
    const Frame callee = profile.frames[node.frame];
    const Frame caller = profile.frames[profile.stacks[raw(node.parent)].frame];
    methods[caller.name] += weight;
    lines[caller.name][{caller.line, is_managed_frame(callee.kind) ? callee.name : ""}] += weight;
  }
  if (methods.empty() || whole <= 0) return {};
  const auto& [method, weight] = heaviest_of(methods);
  const auto& [line, callee] = heaviest_of(lines[method]).first;
  return {method, at_line(method, line), callee, weight / whole};
}

std::string with_usual_line(const Profile& profile, std::string_view method,
                            const StackWeights& stacks) {
  std::map<std::uint32_t, double> lines{{0, 0}};
  for (const auto& [stack, weight] : stacks) {
    for (StackId id = stack; id != kEmptyStack; id = profile.stacks[raw(id)].parent) {
      const Frame frame = profile.frames[profile.stacks[raw(id)].frame];
      if (frame.name != method) continue;
      lines[frame.line] += weight;
      break;
    }
  }
  return at_line(method, heaviest_of(lines).first);
}

}  // namespace jvmbpf
