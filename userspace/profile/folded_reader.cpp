#include "userspace/profile/folded_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "userspace/profile/frame_name.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/recording_format.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxFoldedLineSize = std::size_t{4} << 20;
// Reports hold counts in doubles.
constexpr std::uint64_t kMaxTotalCount = std::uint64_t{1} << 53;

std::string_view without_blanks(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  return text.substr(std::min(text.size(), text.find_first_not_of(" \t")));
}

}  // namespace

Error FoldedReader::bad_line(std::string_view fault) const {
  const Error error{fmt::format("line {} {}", line_number_, fault)};
  if (blank_) return error.with_hint("a folded line looks like `main;work 12`");
  return error.with_context("not a jvmbpf recording, nor folded stacks")
      .with_hint("make a recording with `jvmbpf record`");
}

Result<void> FoldedReader::feed(std::string_view bytes) {
  for (;;) {
    const std::size_t end = bytes.find('\n');
    line_ += bytes.substr(0, end);
    if (line_.size() > kMaxFoldedLineSize) return bad_line("is longer than the limit of 4 MB");
    if (end == std::string_view::npos) return {};
    TRY(read_line(line_));
    line_.clear();
    ++line_number_;
    bytes.remove_prefix(end + 1);
  }
}

Result<void> FoldedReader::finish(std::string_view /*file_name*/) {
  TRY(read_line(line_));
  if (blank_) return {};
  return Error{"it is empty"}.with_hint("make a recording with `jvmbpf record`");
}

StackId FoldedReader::add_frame(StackId parent, std::string_view text) {
  const auto [frame_id, new_frame] = frames_.try_emplace(std::string{text});
  if (new_frame) {
    const std::string name = to_valid_utf8(text);
    Frame frame{.name = name};
    for (const FrameKind kind : {FrameKind::kKernel, FrameKind::kInterpreted, FrameKind::kC1,
                                 FrameKind::kC2, FrameKind::kInlined}) {
      if (!name.ends_with(kind_suffix(kind))) continue;
      frame.name.remove_suffix(kind_suffix(kind).size());
      frame.kind = kind;
    }
    frame_id->second = profile_.frames.intern(frame);
  }
  const auto [stack, new_stack] =
      stacks_.try_emplace({parent, frame_id->second}, static_cast<StackId>(profile_.stacks.size()));
  if (new_stack) profile_.stacks.push_back({parent, frame_id->second});
  return stack->second;
}

Result<void> FoldedReader::read_line(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  line = without_blanks(line.substr(0, line.find_last_not_of('\r') + 1));
  if (line.empty()) return {};
  if (line.find_first_of(std::string_view{"\0\r", 2}) != std::string_view::npos) {
    return bad_line("is not UTF-8 text with LF or CRLF line ends");
  }
  const std::size_t gap = line.find_last_of(" \t");
  std::uint64_t count = 0;
  const char* line_end = line.data() + line.size();
  const auto [end, error] = std::from_chars(line.data() + (gap + 1), line_end, count);
  if (gap == std::string_view::npos || error != std::errc{} || end != line_end) {
    return bad_line("does not end in a space and a whole number");
  }
  if (count > kMaxTotalCount - total_) return bad_line("takes the total past the limit of 2^53");
  total_ += count;
  if (!blank_) {
    const auto event = intern_event(profile_, {"samples", "count", 1});
    if (!event) return Error{"too many events"};
    blank_ = Sample{.thread = static_cast<ThreadId>(profile_.threads.size()), .event = *event};
    profile_.threads.push_back({static_cast<ProcessId>(profile_.processes.size())});
    profile_.processes.emplace_back();
  }
  Sample sample = *blank_;
  sample.weight = count;
  sample.count = static_cast<std::uint32_t>(std::min<std::uint64_t>(count, UINT32_MAX));
  const std::string_view stack = without_blanks(line.substr(0, gap));
  if (static_cast<std::size_t>(std::ranges::count(stack, ';')) >= recording::kMaxStackDepth) {
    return bad_line("has more frames than the limit of 16,384");
  }
  for (std::size_t start = 0; start < stack.size();) {
    const std::string_view name = stack.substr(start, stack.find(';', start) - start);
    if (!name.empty()) sample.stack = add_frame(sample.stack, name);
    start += name.size() + 1;
  }
  if (count > 0) profile_.samples.push_back(sample);
  return {};
}

}  // namespace jvmbpf
