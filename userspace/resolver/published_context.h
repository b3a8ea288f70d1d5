#pragma once

// What a process tells of itself in OpenTelemetry's way: OTEP 4719, and 4947 for its threads.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/memory.h"
#include "bpf/trace_context_abi.h"
#include "userspace/profile/model.h"

namespace jvmbpf {

constexpr std::string_view kThreadContextVariable = "otel_thread_ctx_v1";

struct PublishedContext {
  std::uint64_t published_at = 0;
  std::string service;
  bool has_thread_contexts = false;
  std::vector<std::string> keys;  // Of their attributes.
};

// The address of its header, from the text of /proc/PID/maps.
std::optional<std::uint64_t> find_context_mapping(std::string_view maps);
// Nothing while it is being changed, or if it is still the one of `known_at`.
std::optional<PublishedContext> read_published_context(const Memory& memory, std::uint64_t header,
                                                       std::uint64_t known_at);
std::optional<PublishedContext> parse_published_context(std::string_view payload);

// Nothing if it has a key that is newer than `keys`, unless those `are_final`.
std::optional<Labels> labels_of(const trace_context& context, const std::vector<std::string>& keys,
                                bool are_final);

}  // namespace jvmbpf
