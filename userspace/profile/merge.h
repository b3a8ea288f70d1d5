#pragma once

// Adding an input to a Profile that may hold others already.

#include <optional>
#include <string_view>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// Each finds the equal entry or adds one, and gives nothing if the table is full.
std::optional<EventId> intern_event(Profile& profile, const Event& event);
std::optional<std::uint16_t> intern_cut_reason(Profile& profile, std::string_view reason);

// Gives each thread that is referred to its place in `ids`.
void renumber_threads(Profile& profile, std::span<const ThreadId> ids);

// Moves the profile's start back to `unix_time`, so that every time in it grows.
void move_start_back(Profile& profile, Nanos unix_time);

}  // namespace jvmbpf
