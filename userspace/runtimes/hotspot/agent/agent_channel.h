// The recorder's end of jvm-agent/channel.h. The JVM can write anything to that memory at any time.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/mapped_memory.h"
#include "base/result.h"
#include "base/types.h"
#include "jvm-agent/channel.h"
#include "userspace/runtimes/hotspot/agent/agent_request.h"

namespace jvmbpf {

using AgentRecordHandler = std::function<void(channel::RecordType, std::string_view body)>;

class RingReader {
 public:
  // Hands over a private copy of each whole record, and at most one ring's worth. Fails for good
  // once the ring makes no sense.
  Result<void> drain(channel::Control& control, std::byte* ring, const AgentRecordHandler& handle);

 private:
  std::uint64_t tail_ = 0;
  std::string body_;
};

class AgentChannel {
 public:
  // Turns on the agent in that process. The code is ENOENT if it has none, and EBUSY if that one is
  // serving another recorder.
  static Result<AgentChannel> open(Pid pid, const AgentRequest& request);

  AgentChannel(AgentChannel&&) = default;
  ~AgentChannel();

  // Nothing until the agent has taken up our request.
  [[nodiscard]] std::optional<channel::State> state() const;
  [[nodiscard]] const channel::Control& control() const {
    return *memory_.data<channel::Control>();
  }
  Result<void> drain(const AgentRecordHandler& handle);

  void add_wanted(std::uint32_t bits) { memory_.data<channel::Control>()->wanted |= bits; }
  // Has the agent name that class's methods, under kAudits.
  void ask_for_class(std::string_view name);
  void ask_for_pause(Nanos longest) { memory_.data<channel::Control>()->longest_pause = longest; }
  void turn_off() { request(0); }

 private:
  AgentChannel(Fd file, MappedMemory memory) : file_(std::move(file)), memory_(std::move(memory)) {}
  void request(std::uint32_t wanted);

  Fd file_;
  MappedMemory memory_;
  std::uint32_t request_ = 0;
  RingReader reader_;
  std::set<std::uint32_t> asked_classes_;
};

// The agent's sealed memfd of that name, and of at least that size, for reading and writing.
Result<Fd> open_agent_memory(Pid pid, std::string_view name, std::size_t size);

// Whether that process has the agent loaded, serving or idle. That of another build does not count.
bool has_agent(Pid pid);

}  // namespace jvmbpf
