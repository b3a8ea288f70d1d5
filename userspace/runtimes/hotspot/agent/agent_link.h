#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/types.h"
#include "symbolizer/stitch/agent_feed.h"
#include "userspace/runtimes/hotspot/agent/agent_request.h"

namespace jvmbpf {

struct AgentOptions {
  bool may_load = true;                 // Otherwise only an agent that is already there is used.
  std::optional<bool> attach_disabled;  // The JVM's own flag, where it could be read.
  AgentRequest request{};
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
  // These three do nothing until it is connected.
  void ask_for_class(std::string_view name);
  void ask_for_all_stacks();
  void ask_for_pause(Nanos longest);  // 0 ends it.

  // All that has been read. Null until the agent has published what the JVM had before.
  [[nodiscard]] AgentFeed* feed();
  // The agent has confirmed its handler, and still has it, so SIGURG may be sent.
  [[nodiscard]] bool answers_signals() const;
  // A handler of the program's own would see each SIGURG too.
  [[nodiscard]] bool shares_signal() const;
  [[nodiscard]] bool is_connected() const { return connection_ != nullptr; }
  // Null until it is connected, and after a failure. The JVM can write anything there.
  [[nodiscard]] const channel::Control* control() const;
  // The bodies of an event's own records since the last call. Up to 16 MB of a type wait for it.
  [[nodiscard]] std::vector<std::string> take_records(channel::RecordType type);
  // Why there is no agent, or no longer one. The code is ENOENT if loading one was not allowed.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
  // What the agent could not do, for the user.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  struct Connection;
  struct Handover;
  static Result<std::unique_ptr<Connection>> connect(Pid pid, const AgentOptions& options,
                                                     const std::stop_token& stop);

  AgentRequest request_;
  std::stop_source stop_;
  std::shared_ptr<Handover> handover_;
  std::unique_ptr<Connection> connection_;
  std::optional<Error> failure_;
};

}  // namespace jvmbpf
