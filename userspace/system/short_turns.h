#pragma once

#include <ctime>
#include <optional>

namespace jvmbpf {

// While this lives, the thread that made it leaves its CPU for a moment after every few
// milliseconds of work. Priority alone can't promise that: the scheduler's turns are 12 ms on a
// large machine before Linux 6.6, and most of our long steps are single calls into a library.
class ShortTurns {
 public:
  // `niceness` is added to the thread's own.
  explicit ShortTurns(int niceness = 0);
  ShortTurns(const ShortTurns&) = delete;
  ~ShortTurns();

  // Gives it three times its share of a crowded CPU, with the same rests. Needs CAP_SYS_NICE.
  void set_urgent(bool urgent);

 private:
  std::optional<timer_t> timer_;
  int usual_niceness_;
  bool urgent_ = false;
};

}  // namespace jvmbpf
