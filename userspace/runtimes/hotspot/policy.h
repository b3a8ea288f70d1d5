#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace jvmbpf {

// The values of `--java`.
enum class JavaMode : std::uint8_t { kAuto, kAgct, kOutside, kOff };
std::string_view to_string(JavaMode mode);
std::optional<JavaMode> parse_java_mode(std::string_view text);

struct JvmFacts {
  int release = 0;  // 0 if unknown.
  int update = 0;
  bool is_openj9 = false;
  bool layout_known = false;  // It can be walked and named from outside.
  bool agent_loaded = false;
  bool attach_disabled = false;
  bool near_memory_limit = false;
  bool keeps_weakly_held_objects = false;  // Generational ZGC's young collections do.
};

struct JavaRequest {
  JavaMode mode = JavaMode::kAuto;
  bool watching = false;           // `watch`, which runs for days unattended.
  bool event_needs_agent = false;  // `alloc`, `lock` and the like.
};

struct JavaPlan {
  JavaMode mode = JavaMode::kOff;  // What this JVM gets.
  bool use_agent = false;
  bool load_agent = false;  // It must be attached first.
  std::string reason;       // How it is profiled and why, as one clause.
  // What the profile lacks or the user must know, with the next step. Empty if all is as asked.
  std::string warning;

  [[nodiscard]] bool walks() const { return mode == JavaMode::kAuto || mode == JavaMode::kOutside; }
};

// If loading the agent then fails, ask again with `attach_disabled` set.
JavaPlan plan_java_profiling(const JvmFacts& jvm, const JavaRequest& request);

}  // namespace jvmbpf
