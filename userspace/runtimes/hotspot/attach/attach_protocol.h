// HotSpot's attach protocol, as far as we need it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/result.h"
#include "userspace/runtimes/hotspot/attach/attach_target.h"

namespace jvmbpf {

// Asks the JVM to load the agent, until `wanted` is false or the JVM answers, and gives its answer.
// `attach_disabled` is the JVM's own flag, if that is known; otherwise its options are searched.
// Call in a process of its own that has the JVM's uid and gid: it changes directory, and can block.
Result<std::string> request_agent_load(const AttachTarget& target,
                                       std::optional<bool> attach_disabled,
                                       const std::function<bool()>& wanted);

constexpr std::size_t kLongestAttachReply = 32 << 20;

// Likewise asks for its class histogram.
Result<std::string> request_histogram(const AttachTarget& target,
                                      std::optional<bool> attach_disabled,
                                      const std::function<bool()>& wanted);

}  // namespace jvmbpf
