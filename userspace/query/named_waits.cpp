#include "userspace/query/named_waits.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>

#include "userspace/profile/pool_name.h"
#include "userspace/query/frame_name.h"
#include "userspace/query/wait_kind.h"
#include "userspace/query/wait_parts.h"

namespace jvmbpf {
namespace {

constexpr const char* kByTimer = "until a timeout";

std::string site_with_line(const Profile& profile, StackId stack, const OwnCode& own) {
  const std::string_view site = own.site_of(stack);
  for (const FrameId id : profile.frames_of(stack)) {
    const Frame frame = profile.frames[id];
    if (frame.name == site) return display_name(frame, {.lines = true});
  }
  return "";
}

std::string object_of_wait(const Selection& selection, const Sample& wait, WaitKinds& kinds) {
  const Profile& profile = selection.profile;
  if (wait.state == ThreadState::kRunnable) return "a CPU";
  const std::string_view leaf =
      wait.stack == kEmptyStack ? "" : profile.frames[profile.stacks[raw(wait.stack)].frame].name;
  const bool has_label =
      own_part_of(profile, wait.stack) == profile.stacks[raw(wait.stack)].parent && !leaf.empty();
  const Quantity quantity = selection.event().quantity;
  if (quantity == Quantity::kLockWaitTime)
    return has_label ? "a lock (" + std::string{leaf} + ")" : "a lock";
  if (quantity == Quantity::kIoTime) return has_label ? std::string{leaf} : "a read or write";
  const WaitKind kind = kinds.of(wait.stack);
  return std::string{describe(
      kind == WaitKind::kUnknown && wait.state == ThreadState::kDiskWait ? WaitKind::kFile : kind)};
}

std::string name_of_waker(const Profile& profile, const Waker& waker) {
  const std::string pool = waker.thread ? pool_name(profile.threads[raw(*waker.thread)].name) : "";
  switch (waker.kind) {
    case WakerKind::kThread:
      return pool.empty() ? "" : "from " + pool;
    case WakerKind::kLockHolder:
      return pool.empty() ? "" : "held by " + pool;
    case WakerKind::kPeer:
      return "from " + std::string{peer_of(profile, waker)};
    case WakerKind::kClient:
      return "from a client";
    case WakerKind::kOtherProcess:
      return "from another process";
    case WakerKind::kTimer:
      return kByTimer;
    default:
      return "";
  }
}

}  // namespace

bool has_waits(const Event& event) {
  using enum Quantity;
  return event.quantity == kWallTime || event.quantity == kOffCpuTime ||
         event.quantity == kLockWaitTime || event.quantity == kIoTime;
}

std::vector<NamedWait> name_waits(const Selection& selection, const OwnCode& own) {
  if (!has_waits(selection.event())) return {};
  const Profile& profile = selection.profile;
  struct Tally {
    std::uint64_t value = 0;
    std::map<std::string, double> by_waker;
  };
  std::map<std::pair<std::string, std::string>, Tally> tallies;
  absl::flat_hash_map<std::pair<StackId, ThreadState>, Tally*> by_stack;
  WaitKinds kinds{profile};
  for (const Sample* sample : selection.samples) {
    if (selection.event().quantity == Quantity::kWallTime && sample->state == ThreadState::kRunning)
      continue;
    const bool wants_cpu = sample->state == ThreadState::kRunnable;
    Tally*& tally = by_stack[{wants_cpu ? kEmptyStack : sample->stack, sample->state}];
    // Where a thread was when it lost its CPU is no cause of that.
    if (tally == nullptr) {
      tally = &tallies[{
          object_of_wait(selection, *sample, kinds),
          wants_cpu ? "" : site_with_line(profile, own_part_of(profile, sample->stack), own)}];
    }
    tally->value += selection.value(*sample);
    if (wants_cpu) continue;
    for (const WaitPart& part : parts_of_wait(profile, *sample))
      tally->by_waker[name_of_waker(profile, *part.waker)] +=
          part.share * static_cast<double>(selection.value(*sample));
  }
  std::vector<NamedWait> waits;
  for (const auto& [key, tally] : tallies) {
    NamedWait& wait = waits.emplace_back(NamedWait{key.first, "", key.second, tally.value});
    for (const auto& [waker, value] : tally.by_waker) {
      if (2 * value > static_cast<double>(tally.value)) wait.ended_by = waker;
    }
    const auto is = [&](WaitKind kind) { return wait.waits_for == describe(kind); };
    if (is(WaitKind::kPark) && wait.ended_by == kByTimer)
      wait.waits_for = describe(WaitKind::kSleep);
    if (is(WaitKind::kSleep) || is(WaitKind::kJvm)) wait.ended_by.clear();
  }
  std::ranges::stable_sort(waits, std::greater{}, &NamedWait::value);
  return waits;
}

std::string describe(const NamedWait& wait) {
  return wait.waits_for + (wait.ended_by.empty() ? "" : " " + wait.ended_by) +
         (wait.site.empty() ? "" : ", in " + wait.site);
}

}  // namespace jvmbpf
