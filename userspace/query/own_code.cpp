#include "userspace/query/own_code.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/units.h"
#include "userspace/query/code_owner.h"

namespace jvmbpf {
namespace {

bool is_plumbing(const Frame& frame) {
  if (is_managed_frame(frame.kind)) return is_platform_code(frame);
  const auto is_in = [&](std::string_view file) {
    return frame.module.find(file) != std::string_view::npos;
  };
  return frame.kind != FrameKind::kNative ||
         std::ranges::any_of(std::array{"/libc.so", "/libc-", "/libpthread", "/ld-musl",
                                        "/libjava.so", "/libnio.so", "/libnet.so", "/libjli.so"},
                             is_in);
}

bool is_users_by_default(const Frame& frame) {
  return owner_of(frame).kind == CodeOwner::kUser && (frame.flags & kFrameUnnamed) == 0 &&
         !is_generated_class(frame.name);
}

bool is_awake(const Sample& sample) { return sample.state != ThreadState::kSleeping; }

// `samples` is by StackId.
std::string_view find_host(const Profile& profile, const std::vector<std::uint64_t>& samples) {
  constexpr double kLeastOwnShare = 0.01;
  constexpr std::string_view kUsers = "[own]";
  std::vector<std::optional<std::string_view>> owners(profile.frames.size());
  struct Seen {
    std::uint64_t samples = 0;
    std::size_t last_stack = 0;
  };
  std::map<std::string_view, Seen> seen;
  for (std::size_t id = 1; id < samples.size(); ++id) {
    for (auto at = id; samples[id] != 0 && at != 0; at = raw(profile.stacks[at].parent)) {
      auto& owner = owners[raw(profile.stacks[at].frame)];
      if (!owner) {
        const Frame frame = profile.frames[profile.stacks[at].frame];
        owner = is_users_by_default(frame) ? kUsers : "";
        if (const CodeOwner code = owner_of(frame); code.kind == CodeOwner::kLibrary)
          owner = code.name;
      }
      if (owner->empty()) continue;
      Seen& each = seen[*owner];
      if (std::exchange(each.last_stack, id) != id) each.samples += samples[id];
    }
  }
  const std::uint64_t own = seen[kUsers].samples;
  const auto most =
      std::ranges::max_element(seen, {}, [](const auto& each) { return each.second.samples; });
  return most->first != kUsers && ratio(own, most->second.samples) < kLeastOwnShare ? most->first
                                                                                    : "";
}

}  // namespace

std::string_view OwnCode::host() const {
  if (host_) return *host_;
  if (!mine_.empty()) return host_.emplace();
  std::vector<std::uint64_t> by_stack(profile_.stacks.size());
  if (samples_ != nullptr) {
    for (const Sample* sample : *samples_) by_stack[raw(sample->stack)] += sample->count;
  } else {
    // Idle pools would outweigh the user's code.
    const bool has_awake = std::ranges::any_of(profile_.samples, is_awake);
    for (const Sample& sample : profile_.samples) {
      if (!has_awake || is_awake(sample)) by_stack[raw(sample.stack)] += sample.count;
    }
  }
  return host_.emplace(find_host(profile_, by_stack));
}

bool OwnCode::contains(FrameId id) const {
  if (raw(id) >= verdicts_.size()) verdicts_.resize(profile_.frames.size());
  std::optional<bool>& verdict = verdicts_[raw(id)];
  if (verdict) return *verdict;
  const Frame frame = profile_.frames[id];
  if (frame.kind == FrameKind::kLabel || (frame.flags & kFrameUnnamed) != 0 ||
      is_generated_class(frame.name)) {
    verdict = false;
  } else if (!mine_.empty()) {
    verdict =
        std::ranges::any_of(mine_, [&](const auto& each) { return frame.name.starts_with(each); });
  } else {
    verdict = is_users_by_default(frame) ||
              (is_managed_frame(frame.kind) && !host().empty() && owner_of(frame).name == host());
  }
  return *verdict;
}

std::string_view OwnCode::site_of(StackId stack) const {
  std::string_view leaf, in_library;
  for (; stack != kEmptyStack; stack = profile_.stacks[raw(stack)].parent) {
    const FrameId id = profile_.stacks[raw(stack)].frame;
    const Frame frame = profile_.frames[id];
    if (contains(id)) return frame.name;
    if (in_library.empty() && !is_plumbing(frame)) in_library = frame.name;
    if (leaf.empty() && frame.kind != FrameKind::kKernel && frame.kind != FrameKind::kLabel)
      leaf = frame.name;
  }
  return in_library.empty() ? leaf : in_library;
}

std::vector<std::string_view> OwnCode::path_of(StackId stack) const {
  std::vector<std::string_view> path;
  for (const FrameId id : profile_.frames_of(stack)) {
    const std::string_view name = profile_.frames[id].name;
    if (contains(id) && (path.empty() || (name != path.back() && !is_lambda(name))))
      path.push_back(name);
  }
  if (path.empty()) path.push_back(site_of(stack));
  std::ranges::reverse(path);
  return path;
}

}  // namespace jvmbpf
