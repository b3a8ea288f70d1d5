#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "userspace/formats/jfr/chunk.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

constexpr std::string_view kJfrString = "java.lang.String";
constexpr std::string_view kJfrClass = "java.lang.Class";
constexpr std::string_view kJfrThread = "java.lang.Thread";
constexpr std::string_view kJfrMethod = "jdk.types.Method";
constexpr std::string_view kJfrStackTrace = "jdk.types.StackTrace";
constexpr std::string_view kJfrThreadState = "jdk.types.ThreadState";

// The types that events refer to, laid out as the JDK's own.
std::vector<JfrType> jfr_value_types();

// Turns parts of a profile into constants of those types, and gives their keys.
class JfrConstants {
 public:
  JfrConstants(const Profile& profile, JfrChunk& chunk);

  std::uint64_t thread(ThreadId id);
  // One that stands for the process, in events that have no thread of their own.
  std::uint64_t whole_process(ProcessId id);
  std::uint64_t thread(const Thread& thread);
  std::uint64_t method(const Frame& frame);
  std::uint64_t stack(StackId leaf, bool truncated);
  std::uint64_t state(ThreadState state);
  std::uint64_t java_class(std::string_view name);

 private:
  std::uint64_t symbol(std::string_view text);
  const JfrValues& frame(FrameId id);

  const Profile& profile_;
  JfrChunk& chunk_;
  std::vector<std::uint64_t> threads_;
  std::vector<JfrValues> frames_;
  absl::flat_hash_map<std::pair<StackId, bool>, std::uint64_t> stacks_;
};

}  // namespace jvmbpf
