// Pairs the agent's answers with the kernel's samples.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <vector>

#include "base/types.h"
#include "jvm-agent/channel.h"

namespace jvmbpf {

struct AgentAnswer {
  channel::Answer header;                  // With its time on our clock.
  std::vector<channel::JavaFrame> frames;  // Leaf first.
};

// Where the kernel found a thread when it asked for an answer.
struct Question {
  std::uint32_t inner_tid = 0;
  std::uint64_t ip = 0;
  std::uint64_t sp = 0;
  Nanos time = 0;
};

struct Pairing {
  const AgentAnswer* answer = nullptr;  // Lasts until the book changes.
  bool settled = false;                 // Otherwise the answer may still come.
};

class AnswerBook {
 public:
  static constexpr std::size_t kBudget = std::size_t{16} << 20;

  void add(AgentAnswer answer);
  // An answer is not used up, since one serves all the ticks of a system call.
  [[nodiscard]] Pairing pair(const Question& question) const;
  [[nodiscard]] const AgentAnswer* next_answer(std::uint32_t inner_tid, Nanos time) const;
  void forget_before(Nanos time);

 private:
  absl::flat_hash_map<std::uint32_t, std::deque<AgentAnswer>> by_thread_;  // In order of time.
  std::size_t bytes_ = 0;
};

}  // namespace jvmbpf
