#pragma once

// Who a wait was for.

#include <string>
#include <vector>

#include "userspace/profile/profile.h"
#include "userspace/query/trim.h"

namespace jvmbpf {

struct WaitPart {
  const Waker* waker;
  TimeRange time;  // Never empty.
  double share;    // Those of a wait add up to 1.
};

// Of what is left of the sample, if it was cut. Empty if nobody is known.
std::vector<WaitPart> parts_of_wait(const Profile& profile, const Sample& wait);

// The address of a WakerKind::kPeer.
std::string_view peer_of(const Profile& profile, const Waker& waker);
// "[waits for THREAD]", and whether a frame is such a one.
std::string waits_for_label(const Thread& thread);
bool continues_wait(const Frame& frame);

// A wait that lasts is written in pieces, and only the last knows who ended it. This tells the
// others, of the samples since `mark`.
void pass_wakers_back(const ProfileMark& mark, Profile& profile);

}  // namespace jvmbpf
