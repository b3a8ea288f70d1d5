// Virtual threads that wait without leaving their carriers.

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/query/group.h"
#include "userspace/query/programs.h"

namespace jvmbpf {
namespace {

struct Pin {
  std::string_view method;
  std::string_view why;
  auto operator<=>(const Pin&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Pin& pin) {
    return Hash::combine(std::move(hash), pin.method, pin.why);
  }
};

// The innermost frame that the thread can't be unmounted under.
Pin pin_of(const Profile& profile, StackId stack, const OwnCode& own) {
  bool has_java_callee = false;
  for (const FrameId id : profile.frames_of(stack)) {
    const Frame frame = profile.frames[id];
    if (!is_java_frame(frame.kind)) continue;
    if (frame.name == "jdk.internal.vm.Continuation.enter") break;
    if (frame.name.ends_with(".<clinit>")) return {frame.name, "initialises a class"};
    if ((frame.flags & kFrameHoldsMonitor) != 0) return {frame.name, "is synchronized"};
    if (std::exchange(has_java_callee, true) && (frame.flags & kFrameNativeMethod) != 0)
      return {frame.name, "is native, and calls back into Java"};
  }
  return {own.site_of(stack), "waits for a monitor or a class"};
}

}  // namespace

void find_pinned_carriers(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kShareOfOneCarrier = 0.10;
  const Profile& profile = input.selection.profile;
  const MarkedStacks is_carrier{profile, kCarrierPattern},
      is_virtual{profile, R"(^jdk\.internal\.vm\.Continuation\.enter$)"};
  const MarkedStacks stays_mounted{
      profile,
      R"(^java\.lang\.(VirtualThread\.parkOnCarrierThread|Object\.wait0)$|^InstanceKlass::initialize_impl$)"};
  const MarkedStacks parks{profile, R"(\.Unsafe\.park$)"};  // Otherwise only the scheduler does.
  for (const SelectedProcess& selected : input.processes) {
    const Selection pinned = selected.own.where([&](const Sample& sample) {
      if (sample.state != ThreadState::kSleeping || !is_carrier.has(sample) ||
          !is_virtual.has(sample))
        return false;
      const auto wakers = profile.wakers_of(sample);
      return stays_mounted.has(sample) || (!parks.has(sample) && !wakers.empty() &&
                                           wakers.front().kind == WakerKind::kLockHolder);
    });
    if (ratio(pinned.total, pinned.duration) < kShareOfOneCarrier) continue;
    const auto [pin, first, last, samples, time] =
        largest_first(group_by(pinned, [&](const Sample& each) {
          return pin_of(profile, each.stack, input.own_code);
        })).front();
    const Selection queued = selected.own.where([&](const Sample& sample) {
      return sample.state == ThreadState::kRunnable &&
             profile.threads[raw(sample.thread)].virtual_id != 0 && !is_carrier.has(sample);
    });
    Finding& found =
        findings.emplace_back(selected.finding("pinned-carrier", "", pinned.total + queued.total));
    found.title = fmt::format("{} pins the carriers of {}'s virtual threads", pin.method,
                              process_label(selected.process));
    found.evidence = fmt::format(
        "It {}, and carriers slept under it for {} in {}. Other virtual threads waited for a "
        "carrier for {}.",
        pin.why, format_value(time, "ns"), format_duration(pinned.duration),
        format_value(queued.total, "ns"));
    found.advice =
        "Move the wait out from under it. A ReentrantLock doesn't pin, nor does synchronized from "
        "JDK 24 on.";
    found.site = with_usual_line(profile, pin.method, weights_by_stack(pinned));
    found.frame_pattern = literal_pattern(pin.method);
  }
}

}  // namespace jvmbpf
