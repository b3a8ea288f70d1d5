#pragma once

#include <string>
#include <vector>

#include "userspace/cli/command.h"
#include "userspace/record/options.h"

namespace jvmbpf {

// The options of every command that samples: TARGET, and how.
struct SamplingArguments {
  TargetOptions target;
  std::vector<std::string> process_lists;
  std::vector<std::string> events;
  std::string frequency;
  std::string java = "auto";
  std::string max_depth;
  std::string begin_function;
  std::string end_function;
  bool allow_deopt = false;
  bool call_graph = false;

  // They point into this object.
  std::vector<Option> options();
  std::vector<Option> only(std::initializer_list<std::string_view> names);
  [[nodiscard]] bool names_a_target() const;
  [[nodiscard]] Result<RecordOptions> parse() const;
};

// The value of `-d`, which may be empty.
Result<std::optional<Nanos>> parse_duration_option(const std::string& text);

}  // namespace jvmbpf
