// The other copies of the agent in this JVM. This one only keeps out of their way.
#pragma once

namespace jvmbpf::agent {

struct OtherAgents {
  bool any = false;
  bool same_build = false;
  bool serving = false;        // So it may hold hooks, and the JVM's one heap sampler.
  bool shares_signal = false;  // Its SIGURG handler passes signals on to the program's.
};
OtherAgents find_other_agents();

// As of the start of the current recording.
extern OtherAgents other_agents;

bool is_in_an_agent(const void* code);

}  // namespace jvmbpf::agent
