#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/types.h"
#include "symbolizer/stitch/agent_feed.h"

namespace jvmbpf {

struct AgentOptions {
  bool may_load = true;                   // Otherwise only an agent that is already there is used.
  std::optional<bool> attach_disabled;    // The JVM's own flag, where it could be read.
  std::uint32_t allocation_interval = 0;  // Bytes per sample of malloc; 0 for no hooks.
  bool track_frees = false;
};

// One JVM's agent, for the length of a recording. Connecting takes place on a thread of its own,
// and nothing here, the destructor included, waits for the JVM. The agent turns off when this goes.
class AgentLink {
 public:
  AgentLink(Pid pid, AgentOptions options);
  AgentLink(const AgentLink&) = delete;
  AgentLink& operator=(const AgentLink&) = delete;
  ~AgentLink();

  // Reads what the agent has published. Call it ten times a second or more.
  void poll();

  // All that has been read. Null until the agent has published what the JVM had before.
  [[nodiscard]] AgentFeed* feed();
  // The agent has confirmed its handler, and still has it, so SIGURG may be sent.
  [[nodiscard]] bool answers_signals() const;
  // A handler of the program's own would see each SIGURG too.
  [[nodiscard]] bool shares_signal() const;
  [[nodiscard]] bool is_connected() const { return connection_ != nullptr; }
  // The function that the agent calls for each sampled allocation, once its hooks are in.
  [[nodiscard]] std::optional<VirtAddr> allocation_probe() const;
  // Why there is no agent, or no longer one. The code is ENOENT if loading one was not allowed.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
  // What the agent could not do, for the user.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  struct Connection;
  struct Handover;
  static Result<std::unique_ptr<Connection>> connect(Pid pid, const AgentOptions& options,
                                                     const std::stop_token& stop);

  std::stop_source stop_;
  std::shared_ptr<Handover> handover_;
  std::unique_ptr<Connection> connection_;
  std::optional<Error> failure_;
};

}  // namespace jvmbpf
