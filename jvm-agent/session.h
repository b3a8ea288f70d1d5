// The agent's own thread, which serves one recorder after another.
#pragma once

#include <jvmti.h>

#include <cstdint>

namespace jvmbpf::agent {

// Something that a recorder can turn on. Each lives in its own file, and is listed in session.cpp.
// All of these run on the agent's thread, and any but `start` may be null.
struct Feature {
  std::uint32_t needed_for;  // Bits of Control::wanted.
  void (*set_callbacks)(jvmtiEventCallbacks&);
  bool (*start)();  // Called again if the recorder adds another of those bits.
  // Publishes what was there before `start`, or was lost since. Called about ten times a second.
  void (*catch_up)(JNIEnv*);
  void (*stop)();
};

extern const Feature kClassesFeature;
extern const Feature kAskedClassesFeature;
extern const Feature kCompiledCodeFeature;
extern const Feature kStubsFeature;
extern const Feature kAnswersFeature;
extern const Feature kMethodsFeature;
extern const Feature kAllocationsFeature;
extern const Feature kHeapSamplesFeature;
extern const Feature kLiveObjectsFeature;
extern const Feature kPauseFeature;
extern const Feature kVariedTlabsFeature;
extern const Feature kLocksFeature;
extern const Feature kExceptionsFeature;
extern const Feature kTimersFeature;
extern const Feature kSpansFeature;

void start_agent_thread();
bool on_agent_thread();
// False once the recorder has gone, or has turned the agent off.
bool still_wanted();

// Paces the agent's own thread to the recorder; on any other thread it returns at once. False when
// the recorder has gone.
bool wait_for_room();

// Says when to publish everything again: at the start, and after a counter of losses has grown.
class Backlog {
 public:
  void reset() { *this = {}; }
  bool due(std::uint32_t losses);

 private:
  std::uint32_t losses_ = 0;
  std::int64_t last_time_ = 0;
};

}  // namespace jvmbpf::agent
