#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/types.h"

namespace jvmbpf::test {

// A program, looked up on PATH, and its arguments.
using Command = std::vector<std::string>;
Command operator+(Command left, const Command& right);

// Only a hang reaches this, even on a busy machine.
constexpr Nanos kPatience = 120 * kSecond;

// Polls, and throws if `condition` stays false. `what` ends the sentence "timed out waiting for".
void wait_until(const std::function<bool()>& condition, std::string_view what,
                Nanos limit = kPatience);

struct Outcome {
  int status = 0;  // As a shell gives it: 128 + N for a signal.
  std::string out;
  std::string err;
};
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// A process in a process group of its own, which is killed with this object or with the test.
class Child {
 public:
  explicit Child(const Command& command);
  Child(Child&& other) noexcept;
  Child& operator=(Child&&) = delete;
  ~Child();

  [[nodiscard]] Pid pid() const { return pid_; }
  [[nodiscard]] std::string pid_text() const { return std::to_string(raw(pid_)); }
  [[nodiscard]] bool running() const;
  // Of all its threads, while it runs.
  [[nodiscard]] Nanos cpu_time() const;
  // All that it has printed so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

  // These throw, with the child's output, if it ends first.
  void wait_for(const std::function<bool()>& condition, std::string_view what) const;
  void wait_for_output(std::string_view text) const;
  void wait_for_cpu(Nanos more) const;

  void send_line(std::string_view line) const;
  // Sends it, waits for a whole line of output, and gives what was printed since.
  std::string ask(std::string_view line) const;
  void signal(int number) const;
  Outcome wait(Nanos limit = kPatience);

 private:
  [[nodiscard]] std::optional<int> status() const;

  std::string name_;
  Pid pid_{};
  Fd in_, out_, err_;
};

// Runs a command to its end.
Outcome run(const Command& command);
// Its standard output. Throws unless the status is 0.
std::string output_of(const Command& command);
// Starts a workload and waits for its "ready" line.
Child start_ready(const Command& command);

bool on_path(const std::string& program);

}  // namespace jvmbpf::test
