#include "userspace/query/wait_parts.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdlib>

#include "userspace/profile/ranges.h"

namespace jvmbpf {
namespace {

constexpr std::string_view kWaitsFor = "[waits for ";

}  // namespace

std::vector<WaitPart> parts_of_wait(const Profile& profile, const Sample& wait) {
  std::vector<WaitPart> parts;
  double sum = 0;
  for (const Waker& waker : profile.wakers_of(wait)) {
    const TimeRange whole{waker.time.from, std::max(waker.time.to, waker.time.from + kMicrosecond)};
    // One that stands for many waits doesn't have the time of any.
    const TimeRange time =
        wait.seen_after_us != 0 ? whole : intersection(whole, {wait.time, wait.end()});
    if (time.to <= time.from || waker.share == 0) continue;
    parts.push_back({&waker, time,
                     waker.share * static_cast<double>(time.to - time.from) /
                         static_cast<double>(whole.to - whole.from)});
    sum += parts.back().share;
  }
  for (WaitPart& part : parts) part.share /= sum;
  return parts;
}

std::string_view peer_of(const Profile& profile, const Waker& waker) {
  if (waker.kind != WakerKind::kPeer || waker.stack == kEmptyStack) return {};
  return profile.frames[profile.stacks[raw(waker.stack)].frame].name;
}

std::string waits_for_label(const Thread& thread) {
  return std::string{kWaitsFor} + thread.name + "]";
}

bool continues_wait(const Frame& frame) {
  return frame.kind == FrameKind::kLabel && frame.name.starts_with(kWaitsFor);
}

void pass_wakers_back(const ProfileMark& mark, Profile& profile) {
  if (profile.wakers.size() == 1) return;
  absl::flat_hash_map<std::pair<ThreadId, EventId>, const Sample*> next_of_thread;
  const std::span samples = std::span{profile.samples}.subspan(mark.samples);
  for (auto sample = samples.rbegin(); sample != samples.rend(); ++sample) {
    if (sample->state < ThreadState::kSleeping || sample->is_spread || sample->seen_after_us != 0)
      continue;
    const Sample* next = std::exchange(next_of_thread[{sample->thread, sample->event}], &*sample);
    if (next == nullptr || next->wakers == WakersId{} || sample->wakers != WakersId{} ||
        next->stack != sample->stack || std::abs(next->time - sample->end()) > kMicrosecond) {
      continue;
    }
    Waker waker = profile.wakers_of(*next).front();
    waker.time = {sample->time, sample->end()};
    waker.is_last = true;
    sample->wakers = static_cast<WakersId>(profile.wakers.size());
    profile.wakers.push_back(waker);
  }
}

}  // namespace jvmbpf
