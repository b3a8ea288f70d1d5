#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// The COMMAND of `record`. It waits before its exec, so that sampling can see its first
// instruction.
class ChildCommand {
 public:
  // Forks, so call it before there are threads. Under sudo the command runs as the caller.
  static Result<ChildCommand> prepare(const std::vector<std::string>& words);
  ChildCommand(ChildCommand&& other) noexcept = default;
  ~ChildCommand();

  // Lets it run. Fails if the program can't be started.
  Result<void> release();
  void terminate() const;
  // Its status as a shell gives it, or nothing if `interrupt_fd` became readable first.
  std::optional<int> wait(int interrupt_fd);

  [[nodiscard]] Pid pid() const { return pid_; }
  [[nodiscard]] const std::string& program() const { return program_; }

 private:
  ChildCommand(Pid pid, Fd handle, Fd link, std::string program)
      : pid_(pid),
        handle_(std::move(handle)),
        link_(std::move(link)),
        program_(std::move(program)) {}

  Pid pid_;
  Fd handle_;  // Its pidfd, until it is reaped.
  Fd link_;    // Carries the word to go, and back the errno of a failed exec.
  std::string program_;
};

}  // namespace jvmbpf
