#include "userspace/query/overview.h"

#include "userspace/profile/pool_name.h"
#include "userspace/query/code_owner.h"
#include "userspace/query/entries.h"

namespace jvmbpf {
namespace {

Selection without_idle(const Selection& selection) {
  const Quantity quantity = selection.event().quantity;
  if (selection.view.no_idle ||
      (quantity != Quantity::kWallTime && quantity != Quantity::kOffCpuTime))
    return selection;
  View view = selection.view;
  view.event = selection.event().name;
  view.no_idle = true;
  auto busy = select_samples(selection.profile, view);
  if (!busy || busy->samples.empty()) return selection;
  return std::move(*busy);
}

// `owners` is by FrameId.
std::string package_of_stack(const Profile& profile, StackId stack,
                             std::vector<std::optional<CodeOwner>>& owners) {
  std::string_view fallback = "native";
  bool is_in_platform = false;
  for (; stack != kEmptyStack; stack = profile.stacks[raw(stack)].parent) {
    const Frame frame = profile.frames[profile.stacks[raw(stack)].frame];
    if (frame.name == kOwnWorkFrame) return kOwnWorkFrame;
    if (frame.kind == FrameKind::kJvm && !is_in_platform) fallback = "JVM";
    if (!is_managed_frame(frame.kind) || (frame.flags & kFrameUnnamed) != 0) continue;
    auto& owner = owners[raw(profile.stacks[raw(stack)].frame)];
    if (!owner) owner = owner_of(frame);
    if (owner->kind != CodeOwner::kPlatform)
      return owner->name.empty() ? "[unnamed package]" : std::string{owner->name};
    is_in_platform = true;
    fallback = owner->name;
  }
  return "[" + std::string{fallback} + "]";
}

}  // namespace

Overview::Overview(const Selection& selection)
    : busy(without_idle(selection)),
      recorded(selection.view.reshapes_stacks() ? busy.as_recorded() : busy),
      idle(selection.total - busy.total),
      own(selection.profile, selection.view.mine, &recorded.samples) {}

std::vector<Group<std::string>> Overview::pools() const {
  const Profile& profile = busy.profile;
  auto pools = largest_first(group_by(busy, by_name_of_thread(profile, [&](ThreadId id) {
                                        return pool_name(profile.threads[raw(id)].name);
                                      })));
  std::erase_if(pools, [](const auto& pool) { return pool.key.empty(); });
  return pools;
}

std::vector<Group<std::string>> Overview::entries() const {
  const std::vector<std::string_view> found = entries_of(recorded.profile, own, recorded.samples);
  auto next = found.begin();
  auto entries =
      largest_first(group_by(recorded, [&](const Sample&) { return std::string{*next++}; }));
  std::erase_if(entries, [](const auto& entry) { return entry.key.empty(); });
  return entries;
}

std::vector<Group<std::string>> Overview::packages() const {
  absl::flat_hash_map<StackId, std::string> known;
  std::vector<std::optional<CodeOwner>> owners(busy.profile.frames.size());
  return largest_first(group_by(busy, [&](const Sample& sample) -> const std::string& {
    const auto [entry, added] = known.try_emplace(sample.stack);
    if (added) entry->second = package_of_stack(busy.profile, sample.stack, owners);
    return entry->second;
  }));
}

}  // namespace jvmbpf
