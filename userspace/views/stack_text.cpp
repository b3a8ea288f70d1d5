#include "userspace/views/stack_text.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "userspace/query/code_owner.h"
#include "userspace/query/frame_name.h"

namespace jvmbpf {
namespace {

// `frames` is from the leaf. Each of the user's is printed once, with what it calls.
std::vector<bool> frames_to_print(const Profile& profile, const std::vector<FrameId>& frames,
                                  const OwnCode& own) {
  constexpr std::size_t kAtLeaf = 3, kWithNoOwn = 20;
  const bool has_own = std::ranges::any_of(frames, [&](FrameId id) { return own.contains(id); });
  std::vector<bool> is_printed(frames.size());
  std::set<std::pair<std::string_view, std::uint32_t>> printed;
  std::size_t managed_frames = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const Frame frame = profile.frames[frames[i]];
    if (own.contains(frames[i]) && printed.emplace(frame.name, frame.line).second) {
      is_printed[i] = true;
      if (printed.size() == 1 && i > 0) is_printed[i - 1] = true;
    }
    const bool is_early =
        is_managed_frame(frame.kind) && ++managed_frames <= (has_own ? 1 : kWithNoOwn / 2);
    if (i < (has_own ? kAtLeaf : kWithNoOwn) || is_early || frame.kind == FrameKind::kLabel)
      is_printed[i] = true;
  }
  return is_printed;
}

std::string owner_of_frame(const Frame& frame) {
  if (frame.kind == FrameKind::kKernel) return "the kernel";
  if (frame.kind == FrameKind::kJvm) return "the JVM";
  const CodeOwner owner = owner_of(frame);
  if (owner.kind == CodeOwner::kNobody) return "native code";
  if (owner.kind == CodeOwner::kPlatform && is_java_frame(frame.kind)) return "the JDK";
  return std::string{owner.name.empty() ? "the unnamed package" : owner.name};
}

std::string folded_run(const Profile& profile, std::span<const FrameId> run) {
  constexpr std::size_t kMostOwners = 4;
  std::vector<std::string> owners;
  for (const FrameId id : run) {
    std::string owner = owner_of_frame(profile.frames[id]);
    if (std::ranges::count(owners, owner) != 0) continue;
    owners.push_back(owners.size() == kMostOwners ? "others" : std::move(owner));
    if (owners.size() > kMostOwners) break;
  }
  return fmt::format("    ... {} in {}\n", counted(run.size(), "frame"),
                     printable(absl::StrJoin(owners, ", ")));
}

std::string stack_lines(const Selection& selection, StackId stack, const OwnCode& own) {
  const Profile& profile = selection.profile;
  const std::vector<FrameId> frames = profile.frames_of(stack);
  const std::vector<bool> is_printed = frames_to_print(profile, frames, own);
  std::string lines;
  for (std::size_t i = 0; i < frames.size();) {
    std::size_t end = i;
    while (end < frames.size() && !is_printed[end]) ++end;
    if (end > i + 1) {
      lines += folded_run(profile, std::span{frames}.subspan(i, end - i));
      i = end;
    } else {
      lines += "  " + printable(display_name(profile.frames[frames[i++]], selection.view)) + "\n";
    }
  }
  return lines;
}

}  // namespace

std::vector<std::string> hottest_stacks(const Overview& overview, const CallTree& tree) {
  constexpr std::size_t kStacks = 3;
  const Selection& busy = overview.busy;
  std::vector<std::uint32_t> leaves;
  for (std::uint32_t node = 1; node < tree.nodes.size(); ++node) {
    if (tree.nodes[node].self > 0) leaves.push_back(node);
  }
  std::ranges::stable_sort(leaves, std::greater{},
                           [&](std::uint32_t node) { return tree.nodes[node].self; });
  leaves.resize(std::min(leaves.size(), kStacks));
  std::vector<std::string> stacks;
  for (const std::uint32_t leaf : leaves) {
    Selection samples = busy.emptied();
    for (std::size_t i = 0; i < busy.samples.size(); ++i) {
      if (tree.sample_nodes[i] == leaf) samples.add(busy.samples[i]);
    }
    std::string text = fmt::format("Stack with {} ({})", format_percent(samples.total, busy.total),
                                   format_value(samples.total, busy.unit));
    if (!busy.view.reshapes_stacks()) {  // Which may have taken out the frames that tell.
      const std::vector<NamedWait> waits = name_waits(samples, overview.own);
      if (!waits.empty() && waits.front().value > samples.total / 2)
        text += printable(": waits for " + describe(waits.front()));
    }
    text += "\n" + stack_lines(busy, samples.samples.front()->stack, overview.own);
    for (std::uint32_t node = leaf; node != 0; node = tree.nodes[node].parent) {
      const CallTree::Name& name = tree.names[tree.nodes[node].name];
      if (!name.is_frame) text += "  " + printable(name.text) + "\n";
    }
    stacks.push_back(std::move(text));
  }
  return stacks;
}

}  // namespace jvmbpf
