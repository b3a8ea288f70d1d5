#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/query/own_code.h"
#include "userspace/query/selection.h"

namespace jvmbpf {

// The waits for one kind of thing at one place.
struct NamedWait {
  std::string waits_for;  // "a future", "a CPU", "a lock (java.lang.Object)".
  std::string ended_by;   // Of most of them, if known: "from pool-*", "held by main".
  std::string site;  // The user's frame that asked, with its line; or else the nearest there is.
  std::uint64_t value = 0;
};

// Whether the event's samples can be waits.
bool has_waits(const Event& event);

// The longest first. Samples of running threads are passed over.
std::vector<NamedWait> name_waits(const Selection& selection, const OwnCode& own);

// "a future from pool-1-thread-*, in shop.Cart.add:12".
std::string describe(const NamedWait& wait);

}  // namespace jvmbpf
