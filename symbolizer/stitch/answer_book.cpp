#include "symbolizer/stitch/answer_book.h"

#include <algorithm>

#include "bpf/unwind/architecture.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kBytesPerAnsweringThread = 1024;

std::size_t bytes_of_answer(const AgentAnswer& answer) {
  return sizeof(answer) + answer.frames.size() * sizeof(channel::JavaFrame);
}

bool answers_question(const channel::Answer& answer, const Question& question) {
  // A tick inside the agent's handler has the Java frames that the handler is fetching.
  if (answer.time - question.time < answer.duration) return true;
  // To restart a system call, the kernel steps back over the instruction before it signals.
  return answer.sp == question.sp &&
         (answer.ip == question.ip || answer.ip == question.ip - SYSTEM_CALL_BYTES);
}

}  // namespace

void AnswerBook::add(AgentAnswer answer) {
  if (bytes_ + by_thread_.size() * kBytesPerAnsweringThread > kBudget) return;
  auto& answers = by_thread_[answer.header.tid];
  if (!answers.empty() && answers.back().header.time > answer.header.time) return;
  bytes_ += bytes_of_answer(answer);
  answers.push_back(std::move(answer));
}

const AgentAnswer* AnswerBook::next_answer(std::uint32_t inner_tid, Nanos time) const {
  const auto thread = by_thread_.find(inner_tid);
  if (thread == by_thread_.end()) return nullptr;
  const auto& answers = thread->second;
  const auto next = std::partition_point(answers.begin(), answers.end(), [&](const auto& answer) {
    return answer.header.time < time;
  });
  return next == answers.end() ? nullptr : &*next;
}

Pairing AnswerBook::pair(const Question& question) const {
  // Only the thread's next answer will do: by a later one, it could have come back to the same
  // instruction from another caller.
  const AgentAnswer* next = next_answer(question.inner_tid, question.time);
  if (next == nullptr) return {};
  return {answers_question(next->header, question) ? next : nullptr, true};
}

void AnswerBook::forget_before(Nanos time) {
  for (auto thread = by_thread_.begin(); thread != by_thread_.end();) {
    auto& answers = thread->second;
    while (!answers.empty() && answers.front().header.time < time) {
      bytes_ -= bytes_of_answer(answers.front());
      answers.pop_front();
    }
    const auto current = thread++;
    if (answers.empty()) by_thread_.erase(current);
  }
}

}  // namespace jvmbpf
