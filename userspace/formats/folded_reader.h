#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "userspace/formats/folded_value.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

// The events of folded input. A file with two values on each line, a differential one, has both.
// Their period is the power of ten by which fractions were made whole.
constexpr const char* kFoldedEvent = "samples";
constexpr const char* kFoldedBeforeEvent = "before";

// Adds files of folded stacks, as their bytes come, to a Profile. Their samples have no times.
class FoldedReader {
 public:
  explicit FoldedReader(Profile& profile) : profile_(profile) {}

  Result<void> feed(std::string_view bytes);
  // For a file that is known to be cut, where it could end within a number.
  void drop_unended_line() { file_.line.clear(); }
  // Another file may follow.
  Result<void> finish(std::string_view file_name);
  // After the last file, since they all share one scale.
  void add_samples();
  // About the bytes that it will take.
  [[nodiscard]] std::size_t memory() const;

 private:
  // A line whose last frame may end in a number, or be followed by two values.
  struct UndecidedLine {
    std::size_t number;
    StackId callers;
    std::string leaf;  // With that number.
    std::size_t name_size;
    FoldedValue first, last;
  };
  struct Row {
    StackId stack;
    EventId event;
    double value;
  };
  struct File {
    std::string line;
    std::optional<std::size_t> first_stack;
    std::size_t line_number = 1;
    bool has_stacks = false;
    bool has_one_column = false;
    bool has_callers = false, has_caller_without_number = false;
    std::deque<UndecidedLine> undecided;
  };

  Result<void> read_line(std::string_view line);
  Result<void> settle_as_one_column();
  Result<void> settle_as_two_columns(std::string_view file_name);
  Result<void> add_row(StackId stack, EventId event, FoldedValue value, std::size_t line_number);
  StackId add_frame(StackId parent, std::string_view text);
  [[nodiscard]] Error bad_line(std::string_view fault) const;

  Profile& profile_;
  File file_;
  std::optional<EventId> event_, before_event_;
  std::deque<Row> rows_;
  long double total_ = 0;
  int decimals_ = 0;
  std::size_t text_bytes_ = 0;
  absl::flat_hash_map<std::string, FrameId> frames_;
  absl::flat_hash_map<std::pair<StackId, FrameId>, StackId> stacks_;
};

}  // namespace jvmbpf
