#pragma once

// A selection over time, by process and by the code that was running.

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/query/selection.h"

namespace jvmbpf {

// Steps of one length, which begin on the clock's multiples of it.
struct TimeSteps {
  Nanos start = 0;
  Nanos length = 0;
  std::vector<double> recorded;  // Of each step, in nanoseconds.

  [[nodiscard]] Nanos time_of(std::size_t step) const {
    return start + static_cast<Nanos>(step) * length;
  }
};
TimeSteps time_steps(const Selection& selection);

// By step.
struct StepSums {
  std::vector<double> values;
  std::vector<double> squares;  // Of the samples' values.
};

struct CodeSeries {
  std::string function;
  bool is_compiler = false;
  double total = 0;
  std::vector<const Sample*> samples{};
};

// All the processes of one name, so that a restart goes on in the same series.
struct ProcessSeries {
  std::string name;
  std::vector<CodeSeries> code{};
};

// A sample is the code of its innermost own frame, or else of its innermost that is a library's,
// the JDK's or native. The collector and the compiler are one piece each.
std::vector<ProcessSeries> code_series(const Selection& selection);

void add_to_steps(const Selection& selection, const CodeSeries& code, const TimeSteps& steps,
                  StepSums& sums);

}  // namespace jvmbpf
