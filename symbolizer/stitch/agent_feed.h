#pragma once

#include <string_view>

#include "symbolizer/jit/code_map.h"
#include "symbolizer/stitch/answer_book.h"
#include "symbolizer/stitch/method_table.h"

namespace jvmbpf {

// All that one JVM's agent has published.
struct AgentFeed {
  // Skips a record that is malformed or of an unknown type.
  void add(channel::RecordType type, std::string_view body);
  [[nodiscard]] bool over_budget() const { return methods.over_budget() || code.over_budget(); }

  MethodTable methods;
  CodeMap code;
  AnswerBook answers;
  Nanos clock_offset = 0;         // How far the JVM's clock is ahead of ours.
  bool code_is_complete = false;  // So a method that `code` has never seen is interpreted.
};

}  // namespace jvmbpf
