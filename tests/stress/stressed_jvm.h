#pragma once

#include <cstdint>
#include <string>

#include "tests/stress/plan.h"

namespace jvmbpf::stress {

enum class Pace : std::uint8_t { kRest, kStroll, kWork };

// `workloads.Stressed`. Its functions throw if it crashes, hangs or prints anything unasked.
class StressedJvm {
 public:
  StressedJvm(const Configuration& configuration, bool as_nobody);

  [[nodiscard]] const test::Child& process() const { return child_; }
  [[nodiscard]] bool has_flight_recorder() const { return has_flight_recorder_; }

  // These three return at once.
  void set_pace(Pace pace);
  void toggle_flight_recorder();
  void begin_exit();

  // It then rests, which leaves the CPU to the next recorder's start.
  void expect_progress();
  void expect_unloading();
  void expect_clean_exit();

 private:
  void give_order(const std::string& order);
  void await_answers();

  test::Child child_;
  std::string expected_out_;
  std::string expected_err_;  // Some collectors are deprecated, and say so at the start.
  Pace pace_ = Pace::kRest;
  bool has_flight_recorder_ = false;
};

}  // namespace jvmbpf::stress
