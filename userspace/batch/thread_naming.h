#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "userspace/batch/batch.h"

namespace jvmbpf {

// What the reader keeps for a thread.
struct SampledThread {
  std::shared_ptr<ThreadSlot> slot;
  std::uint32_t start = 0;  // sample_record::thread_start.
  std::array<char, 16> comm{};
  std::string name;
  std::vector<std::pair<std::string, std::shared_ptr<ThreadSlot>>> earlier_names;
  Nanos name_expires = 0;
  Nanos first_sample = 0;
  Nanos last_sample = 0;
};

// One of a runtime's own threads, which the kernel doesn't know.
struct VirtualThread {
  std::uint64_t id = 0;
  std::string name{};  // Empty if it has none, or that is not known.
};

// The virtual thread if its id is not 0. Gives null for a thread that can't be found.
using FindThread =
    std::function<std::shared_ptr<ThreadSlot>(std::uint32_t inner_tid, std::uint64_t virtual_id)>;

// A thread as a sample saw it.
struct SeenThread {
  const std::shared_ptr<ProcessSlot>& process;
  Pid tid;
  Nanos time;
  std::string_view comm;  // The kernel's name for it then.
  // Gives the name that its runtime has for it now. Empty for a process that has no runtime.
  std::function<std::optional<std::string>(std::string_view comm)> runtime_name;
  std::optional<std::string> runtime_name_then{};  // If the kernel side could read it.
  bool has_programs_comm = false;  // Which threads have until they are given their own.
};

// Gives `thread` a new slot if its name has changed. So a recording has a Thread for each name, and
// earlier samples keep theirs.
void follow_thread_name(SampledThread& thread, const SeenThread& seen, Batch& batch);

}  // namespace jvmbpf
