#include "userspace/formats/folded_reader.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "userspace/formats/import/spelling.h"
#include "userspace/formats/recording/recording_format.h"
#include "userspace/profile/merge.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxFoldedLineSize = std::size_t{4} << 20;
// Reports hold counts in doubles.
constexpr std::uint64_t kMaxTotalCount = std::uint64_t{1} << 53;
// Fractions such as 0.30000000000000004 are rounded once the total has this many digits.
constexpr long double kMaxScaledTotal = 1e14;
constexpr int kMaxDecimals = 18;

std::string_view without_blanks(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  return text.substr(std::min(text.size(), text.find_first_not_of(" \t")));
}

// The text without its last word, and that word.
std::pair<std::string_view, std::string_view> split_last_word(std::string_view text) {
  const std::size_t start = text.find_last_of(" \t") + 1;
  return {without_blanks(text.substr(0, start)), text.substr(start)};
}

std::optional<FoldedValue> number_after_name(std::string_view frame) {
  const auto [name, word] = split_last_word(frame);
  const auto value = name.empty() ? std::nullopt : std::optional{parse_folded_value(word)};
  return value && *value ? std::optional{**value} : std::nullopt;
}

}  // namespace

Error FoldedReader::bad_line(std::string_view fault) const {
  const Error error{fmt::format("line {} {}", file_.line_number, fault)};
  if (file_.has_stacks) return error.with_hint("a folded line looks like `main;work 12`");
  return error
      .with_context("not a jvmbpf recording, JFR, pprof, `perf script` output or folded stacks")
      .with_hint("make a recording with `jvmbpf record`");
}

Result<void> FoldedReader::feed(std::string_view bytes) {
  for (;;) {
    const std::size_t end = bytes.find('\n');
    file_.line += bytes.substr(0, end);
    if (file_.line.size() > kMaxFoldedLineSize) return bad_line("is longer than the limit of 4 MB");
    if (end == std::string_view::npos) return {};
    TRY(read_line(file_.line));
    file_.line.clear();
    ++file_.line_number;
    bytes.remove_prefix(end + 1);
  }
}

Result<void> FoldedReader::finish(std::string_view file_name) {
  TRY(read_line(file_.line));
  if (!file_.has_stacks) {
    return Error{"it is empty"}.with_hint("make a recording with `jvmbpf record`");
  }
  // If every caller's name ends in a number, such as its line, then so do the leaves'.
  const bool names_have_numbers = file_.has_callers && !file_.has_caller_without_number;
  TRY(file_.has_one_column || names_have_numbers ? settle_as_one_column()
                                                 : settle_as_two_columns(file_name));
  if (file_.first_stack) settle_java_frames(profile_, *file_.first_stack);
  file_ = {};
  return {};
}

std::size_t FoldedReader::memory() const {
  constexpr std::size_t kForAnEntry = 128;
  return text_bytes_ + kForAnEntry * (rows_.size() + file_.undecided.size() + frames_.size() +
                                      stacks_.size() / 4);
}

Result<void> FoldedReader::settle_as_one_column() {
  file_.has_one_column = true;
  for (; !file_.undecided.empty(); file_.undecided.pop_front()) {
    const UndecidedLine& line = file_.undecided.front();
    TRY(add_row(add_frame(line.callers, line.leaf), *event_, line.last, line.number));
  }
  return {};
}

Result<void> FoldedReader::settle_as_two_columns(std::string_view file_name) {
  before_event_ = intern_event(profile_, {kFoldedBeforeEvent, "count", 1});
  if (!before_event_) return Error{"too many events"};
  absl::flat_hash_set<StackId> seen;
  for (const UndecidedLine& line : file_.undecided) {
    const StackId stack =
        add_frame(line.callers, std::string_view{line.leaf}.substr(0, line.name_size));
    // A comparison lists each stack once, while `Worker 1` and `Worker 2` would come to one.
    if (!seen.insert(stack).second) {
      return Error{fmt::format("every line ends in two numbers, as a before and an after do, but "
                               "then line {} repeats a stack",
                               line.number)}
          .with_hint("if the first number belongs to the name, put a `;` after it");
    }
    TRY(add_row(stack, *before_event_, line.first, line.number));
    TRY(add_row(stack, *event_, line.last, line.number));
  }
  profile_.warnings.push_back(fmt::format(
      "{} has two values on each line, a before and an after. Reports show the after, or with `-e "
      "before` the before, and `jvmbpf diff` with this file alone compares them",
      printable(file_name)));
  return {};
}

Result<void> FoldedReader::add_row(StackId stack, EventId event, FoldedValue value,
                                   std::size_t line_number) {
  total_ += value.value;
  if (total_ > kMaxTotalCount) {
    return Error{fmt::format("line {} takes the total past the limit of 2^53", line_number)};
  }
  decimals_ = std::max(decimals_, value.decimals);
  rows_.push_back({stack, event, value.value});
  return {};
}

void FoldedReader::add_samples() {
  if (!event_) return;
  if (profile_.recorded.empty()) profile_.origin = Origin::kFoldedStacks;
  std::uint64_t scale = 1;
  for (int decimals = std::min(decimals_, kMaxDecimals);
       decimals > 0 && total_ * scale * 10 <= kMaxScaledTotal; --decimals) {
    scale *= 10;
  }
  if (scale > 1) {
    profile_.warnings.push_back(
        fmt::format("the folded stacks have fractions, so all values are multiplied by {}",
                    format_count(scale)));
  }
  profile_.events[raw(*event_)].period = scale;
  if (before_event_) profile_.events[raw(*before_event_)].period = scale;
  const auto thread = static_cast<ThreadId>(profile_.threads.size());
  profile_.threads.push_back({static_cast<ProcessId>(profile_.processes.size())});
  profile_.processes.emplace_back();
  for (; !rows_.empty(); rows_.pop_front()) {
    const Row& row = rows_.front();
    // A value in nanoseconds or bytes can be too large for one sample's count.
    for (std::uint64_t left = std::llround(static_cast<long double>(row.value) * scale);
         left > 0;) {
      const auto count = static_cast<std::uint32_t>(std::min<std::uint64_t>(left, UINT32_MAX));
      profile_.samples.push_back({.weight = count,
                                  .count = count,
                                  .stack = row.stack,
                                  .thread = thread,
                                  .event = row.event});
      left -= count;
    }
  }
}

StackId FoldedReader::add_frame(StackId parent, std::string_view text) {
  if (text.empty()) return parent;
  const auto [frame_id, new_frame] = frames_.try_emplace(std::string{text});
  if (new_frame) {
    frame_id->second = profile_.frames.intern(spell_frame(text).frame());
    text_bytes_ += 2 * text.size();
  }
  if (!file_.first_stack) file_.first_stack = profile_.stacks.size();
  const auto [stack, new_stack] =
      stacks_.try_emplace({parent, frame_id->second}, static_cast<StackId>(profile_.stacks.size()));
  if (new_stack) profile_.stacks.push_back({parent, frame_id->second});
  return stack->second;
}

Result<void> FoldedReader::read_line(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  const bool is_indented = line.starts_with(' ');  // As the value of an empty stack is.
  line = without_blanks(line.substr(0, line.find_last_not_of('\r') + 1));
  if (line.empty()) return {};
  if (line.find_first_of(std::string_view{"\0\r", 2}) != std::string_view::npos) {
    return bad_line("is not UTF-8 text with LF or CRLF line ends");
  }
  const auto [stack, word] = split_last_word(line);
  const auto value = parse_folded_value(stack.empty() && !is_indented ? "" : word);
  // A function's name can begin with `#` too.
  if (line.starts_with("# ") || (line.starts_with('#') && !value)) return {};
  if (!value) {
    const Error error = bad_line(value.error().message());
    return value.error().hint().empty() ? error : error.with_hint(value.error().hint());
  }
  if (static_cast<std::size_t>(std::ranges::count(stack, ';')) >= recording::kMaxStackDepth) {
    return bad_line("has more frames than the limit of 16,384");
  }
  if (!event_) event_ = intern_event(profile_, {kFoldedEvent, "count", 1});
  if (!event_) return Error{"too many events"};
  file_.has_stacks = true;

  StackId callers = kEmptyStack;
  std::string_view leaf = stack;
  for (std::size_t end = leaf.find(';'); end != std::string_view::npos; end = leaf.find(';')) {
    const std::string_view name = leaf.substr(0, end);
    callers = add_frame(callers, name);
    file_.has_callers = true;
    file_.has_caller_without_number = file_.has_caller_without_number || !number_after_name(name);
    leaf.remove_prefix(end + 1);
  }
  if (const auto first = file_.has_one_column ? std::nullopt : number_after_name(leaf)) {
    const std::string_view name = split_last_word(leaf).first;
    text_bytes_ += leaf.size();
    file_.undecided.push_back({file_.line_number, callers, std::string{leaf},
                               static_cast<std::size_t>(name.end() - leaf.begin()), *first,
                               *value});
    return {};
  }
  TRY(settle_as_one_column());
  return add_row(add_frame(callers, leaf), *event_, *value, file_.line_number);
}

}  // namespace jvmbpf
