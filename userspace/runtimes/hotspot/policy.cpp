#include "userspace/runtimes/hotspot/policy.h"

#include <array>

#include "jvm-agent/jdk_changes.h"

namespace jvmbpf {
namespace {

constexpr std::array<std::string_view, 4> kJavaModeNames = {"auto", "agct", "outside", "off"};
constexpr std::string_view kStartWithAgent =
    "start it with -agentpath and the file that `jvmbpf agent --dir DIR` writes";

// Why the agent is loaded only if nothing else will do. Empty if loading it is harmless.
std::string_view cost_of_loading(const JvmFacts& jvm) {
  if (jvm.release >= jdk::kWarnsOfAgents) {
    return "on JDK 21 and later, loading one prints a warning and slows virtual threads";
  }
  // JDK-8305165: posting CompiledMethodLoad can crash.
  if (jvm.release == 8 && jvm.update < jdk::kSafeCodeEventsInJdk8)
    return "agents have crashed JDK 8 before update 382";
  if (jvm.near_memory_limit) return "its cgroup is near its memory limit";
  return {};
}

JavaPlan plan_without_java_frames(std::string reason, std::string_view next_step) {
  std::string warning = "Java code shows as [jit]: " + reason + "; " + std::string{next_step};
  return {.reason = "no Java frames: " + reason, .warning = std::move(warning)};
}

// For a JVM whose agent is absent and can't be loaded.
JavaPlan plan_without_attach(const JvmFacts& jvm, const JavaRequest& request) {
  if (!jvm.layout_known) {
    return plan_without_java_frames("its layout is unknown and it does not accept attach",
                                    kStartWithAgent);
  }
  JavaPlan plan{.mode = JavaMode::kAuto,
                .reason = "walked from outside, with no agent: it does not accept attach"};
  if (request.mode == JavaMode::kAgct || request.event_needs_agent) {
    plan.warning = std::string{"it does not accept attach, so "} +
                   (request.event_needs_agent ? "it gives no events that need the agent; "
                                              : "it is walked from outside; ") +
                   std::string{kStartWithAgent};
  }
  return plan;
}

JavaPlan plan_with_agent_allowed(const JvmFacts& jvm, const JavaRequest& request) {
  const bool agct = request.mode == JavaMode::kAgct || !jvm.layout_known;
  const std::string cost{jvm.agent_loaded ? "" : cost_of_loading(jvm)};
  JavaPlan plan{.mode = agct ? JavaMode::kAgct : JavaMode::kAuto};
  // An agent serves one recorder at a time, so `watch` would keep it from all others.
  if (!agct && !request.event_needs_agent && (request.watching || !cost.empty())) {
    plan.reason = "walked from outside, with no agent: " +
                  (cost.empty() ? "`watch` uses none that it can do without" : cost);
    return plan;
  }
  plan.use_agent = true;
  plan.load_agent = !jvm.agent_loaded;
  const std::string need = request.mode == JavaMode::kAgct ? "--java agct asks for it"
                           : agct                          ? "its layout is unknown"
                                                           : "an event needs it";
  const std::string agent = jvm.agent_loaded ? "the agent that it already has" : "the agent";
  plan.reason = agct ? "sampled by AsyncGetCallTrace in " + agent + ": " + need
                     : "walked from outside, and audited by " + agent;
  if (!cost.empty()) plan.warning = "loading the agent because " + need + ", although " + cost;
  return plan;
}

}  // namespace

std::string_view to_string(JavaMode mode) {
  return kJavaModeNames.at(static_cast<std::size_t>(mode));
}

std::optional<JavaMode> parse_java_mode(std::string_view text) {
  for (std::size_t i = 0; i < kJavaModeNames.size(); ++i) {
    if (kJavaModeNames[i] == text) return static_cast<JavaMode>(i);
  }
  return std::nullopt;
}

JavaPlan plan_java_profiling(const JvmFacts& jvm, const JavaRequest& request) {
  if (request.mode == JavaMode::kOff) return {.reason = "no Java frames: --java off"};
  if (jvm.is_openj9) {
    return plan_without_java_frames("it is OpenJ9, not HotSpot",
                                    "-Xjit:perfTool makes it name its compiled methods");
  }
  if (request.mode == JavaMode::kOutside) {
    if (!jvm.layout_known) {
      return plan_without_java_frames("its layout is unknown", "--java auto would use the agent");
    }
    return {.mode = JavaMode::kOutside,
            .reason = "walked from outside, and left untouched: --java outside",
            .warning = request.event_needs_agent
                           ? "it gives no events that need the agent; --java auto would load it"
                           : ""};
  }
  if (!jvm.agent_loaded && jvm.attach_disabled) return plan_without_attach(jvm, request);
  return plan_with_agent_allowed(jvm, request);
}

}  // namespace jvmbpf
