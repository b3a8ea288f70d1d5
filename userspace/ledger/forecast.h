#pragma once

#include "userspace/ledger/ledger.h"

namespace jvmbpf {

// The seconds after `last` in which `room` more bytes are resident, if each owner goes on as it did
// since `first`, up to its maximum. Nothing if that never comes.
std::optional<double> seconds_to_fill(std::uint64_t room, const Ledger& first, const Ledger& last);

}  // namespace jvmbpf
