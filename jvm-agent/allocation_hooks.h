// Stand-ins for the malloc family. They run on any of the program's threads, so they take no lock
// and allocate nothing. They stay valid for good, since a program may have kept one's address.
#pragma once

#include <cstdint>
#include <span>

#include "jvm-agent/import_table.h"

namespace jvmbpf::agent {

// Their `original`s must be set before any of them is called, and never change.
std::span<ImportHook> allocation_hooks();

// Takes one sample per `interval` bytes from now on. With 0 the hooks only forward.
void set_sampling_interval(std::uint32_t interval);
// Forgets the sampled blocks. While `on`, it remembers new ones and reports when they are freed.
void track_frees(bool on);
std::uint32_t samples_since_last_asked();

// The function that the hooks call for a sample, for the recorder to put a uprobe on.
std::uintptr_t allocation_probe_address();

}  // namespace jvmbpf::agent
