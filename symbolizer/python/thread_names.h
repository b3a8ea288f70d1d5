#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "symbolizer/python/objects.h"

namespace jvmbpf {

// What the `threading` module calls the threads of one process.
class PythonThreadNames {
 public:
  // It borrows `objects`. `layout` is the process's.
  PythonThreadNames(PythonObjects& objects, const python_layout& layout)
      : objects_(objects), interpreters_(layout.interpreters) {}

  // Tells that the thread was sampled. `is_main` is for the process's first.
  void meet(Pid inner_tid, std::uint64_t thread_pointer, bool is_main, Nanos time);
  // Of a thread that has been met.
  std::optional<std::string> name(Pid inner_tid);
  // Whether any has been renamed since the last call.
  bool take_renamed() { return std::exchange(has_renamed_, false); }
  // The one that pthread_self() gives `ident` in, if it has been met.
  [[nodiscard]] std::optional<Pid> thread_with(std::uint64_t ident) const;

 private:
  using Object = PythonObjects::Object;
  struct Thread {
    std::uint64_t pointer = 0;
    bool is_main = false;
    Nanos last_met = 0;
    std::string name;
    std::uint64_t name_slot = 0;  // Where its Thread object points to that.
    Nanos slot_expires = 0;
  };

  Object active_threads();
  bool look_up(Pid inner_tid, Thread& thread);

  PythonObjects& objects_;
  std::uint64_t interpreters_;
  Object active_ = 0;                   // threading._active.
  std::uint64_t modules_searched_ = 0;  // How many there were then.
  Nanos next_search_ = 0;
  absl::flat_hash_map<Pid, Thread> threads_;
  std::map<std::uint64_t, Pid> by_pointer_;
  Nanos next_sweep_ = 0;
  bool has_renamed_ = false;
};

}  // namespace jvmbpf
