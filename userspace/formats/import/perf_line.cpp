#include "userspace/formats/import/perf_line.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "userspace/formats/import/readers.h"

namespace jvmbpf {
namespace {

constexpr std::string_view kPerfBlanks = " \t\r";
// With the blanks before them. Only these tell a number's meaning where fields are left out.
constexpr std::size_t kPerfTidWidth = 5, kPerfPeriodWidth = 10, kPerfAddressWidth = 17;

template <typename Number>
std::optional<Number> perf_number(std::string_view text, int base = 10) {
  Number value = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (fault != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// A task that has exited is -1.
std::optional<std::uint32_t> perf_id(std::string_view text) {
  return text == "-1" ? 0 : perf_number<std::uint32_t>(text);
}

std::optional<Nanos> perf_time(std::string_view text) {
  const std::size_t point = text.find_first_of(".,");
  if (!text.ends_with(':') || point == std::string_view::npos) return std::nullopt;
  const std::string_view digits = text.substr(point + 1, text.size() - point - 2);
  const auto seconds = perf_number<std::uint32_t>(text.substr(0, point));
  auto fraction = perf_number<std::uint32_t>(digits);
  if (!seconds || !fraction || digits.size() > 9) return std::nullopt;
  for (std::size_t place = digits.size(); place < 9; ++place) *fraction *= 10;
  return *seconds * kSecond + *fraction;
}

std::optional<std::uint32_t> perf_cpu(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  return perf_id(text.substr(1, text.size() - 2));
}

struct PerfWord {
  std::string_view text;
  std::size_t start;
  std::size_t width;  // With the blanks before it.

  [[nodiscard]] std::size_t end() const { return start + text.size(); }
  [[nodiscard]] bool is_address() const {
    return width >= kPerfAddressWidth && perf_number<std::uint64_t>(text, 16);
  }
};

absl::InlinedVector<PerfWord, 16> split_perf_line(std::string_view line) {
  constexpr std::size_t kMostWords = 256;
  absl::InlinedVector<PerfWord, 16> words;
  for (std::size_t end = 0; words.size() < kMostWords;) {
    const std::size_t start = line.find_first_not_of(kPerfBlanks, end);
    if (start == std::string_view::npos) break;
    const std::size_t next = std::min(line.find_first_of(kPerfBlanks, start), line.size());
    words.push_back({line.substr(start, next - start), start, next - end});
    end = next;
  }
  return words;
}

// Reads `COMM PID/TID [CPU] MISC PERIOD` from the right, since a comm can hold anything.
void read_perf_task(std::string_view line, std::span<const PerfWord> words, PerfTitle& title) {
  const auto last = [&] { return words.empty() ? "" : words.back().text; };
  const auto drop = [&] { words = words.first(words.size() - 1); };
  const auto follows_task = [&] {
    const std::string_view before = words.size() < 2 ? "" : words[words.size() - 2].text;
    return perf_cpu(before) || perf_id(before.substr(before.find('/') + 1));
  };
  if (!title.time && !words.empty() && words.back().width >= kPerfPeriodWidth &&
      (title.period = perf_number<std::uint64_t>(last()))) {
    drop();
  }
  if (follows_task() && last().find_first_not_of("KUHGgMESp") == std::string_view::npos) drop();
  if ((title.cpu = perf_cpu(last()))) drop();
  const std::size_t slash = last().find('/');
  const auto pid =
      slash == std::string_view::npos ? std::nullopt : perf_id(last().substr(0, slash));
  const bool has_tid = !words.empty() && (pid || slash == std::string_view::npos) &&
                       (pid || words.back().width >= kPerfTidWidth || (title.time && title.cpu) ||
                        (title.time && !title.event.empty()));
  if (has_tid && (title.tid = perf_id(last().substr(slash + 1)))) {
    title.pid = pid;
    drop();
  }
  if (!words.empty()) title.comm = trim_perf_line(line.substr(0, words.back().end()));
}

}  // namespace

std::string_view trim_perf_line(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(kPerfBlanks) + 1);
  return line.substr(std::min(line.size(), line.find_first_not_of(kPerfBlanks)));
}

std::optional<PerfFrame> parse_perf_frame(std::string_view line) {
  line = trim_perf_line(line);
  const std::string_view first = line.substr(0, line.find_first_of(kPerfBlanks));
  const auto address = perf_number<std::uint64_t>(first, 16);
  if (!address) return std::nullopt;
  PerfFrame frame{*address, line.substr(first.size())};
  int depth = 0;  // A path may end in ` (deleted)`.
  for (std::size_t at = line.ends_with(')') ? frame.symbol.size() : 0; at-- > 1;) {
    depth += static_cast<int>(frame.symbol[at] == ')') - static_cast<int>(frame.symbol[at] == '(');
    if (depth > 0) continue;
    const std::string_view inside = frame.symbol.substr(at + 1, frame.symbol.size() - at - 2);
    if (kPerfBlanks.find(frame.symbol[at - 1]) != std::string_view::npos &&
        !perf_number<std::uint32_t>(inside)) {  // As in `StubRoutines (1)`.
      frame.file = inside;
      frame.symbol = frame.symbol.substr(0, at);
    }
    break;
  }
  frame.symbol = trim_perf_line(frame.symbol);
  const std::size_t offset = frame.symbol.rfind("+0x");
  if (offset != std::string_view::npos &&
      perf_number<std::uint64_t>(frame.symbol.substr(offset + 3), 16))
    frame.symbol = frame.symbol.substr(0, offset);
  return frame;
}

PerfTitle parse_perf_title(std::string_view line) {
  constexpr std::size_t kMostTaskWords = 14;  // A comm has 15 characters.
  const auto all = split_perf_line(line);
  std::span<const PerfWord> words{all.data(), all.size()};
  PerfTitle title;
  const auto address = std::ranges::find_if(words.rbegin(), words.rend(), &PerfWord::is_address);
  if (address != words.rend()) {
    title.frame = line.substr(address->start);
    line = line.substr(0, address->start);
    words = {words.begin(), std::ranges::find_if(words, &PerfWord::is_address)};
  }
  const auto is_event = [](const PerfWord& word) {
    return word.text.size() > 1 && word.text.ends_with(':');
  };
  const std::span first = words.first(std::min(words.size(), kMostTaskWords));
  auto anchor =
      std::ranges::find_if(first, [](auto& word) { return perf_time(word.text).has_value(); });
  if (anchor == first.end()) anchor = std::ranges::find_if(first, is_event);
  const std::span task{first.begin(), anchor};
  words = words.subspan(task.size());
  if (!words.empty() && (title.time = perf_time(words[0].text))) {
    words = words.subspan(1);
    if (!words.empty() && (title.period = perf_number<std::uint64_t>(words[0].text)))
      words = words.subspan(1);
  }
  if (!words.empty() && is_event(words[0]) && !words[0].text.starts_with("PERF_RECORD_")) {
    title.event = words[0].text.substr(0, words[0].text.size() - 1);
    words = words.subspan(1);
  }
  if (!words.empty()) title.rest = trim_perf_line(line.substr(words[0].start));
  // Text that has been pasted may have lost its padding.
  if (title.frame.empty() && title.rest.ends_with(')') && parse_perf_frame(title.rest))
    title.frame = title.rest;
  read_perf_task(line, task, title);
  return title;
}

// Perf's warnings may have come along, before the samples.
bool is_perf_script(std::string_view head) {
  constexpr int kMostLines = 200;
  constexpr std::size_t kShortestAddress = 8;
  if (head.starts_with("\uFEFF")) head.remove_prefix(3);
  // Lines that end in CR alone would be read as one sample.
  if (head.find('\n') == std::string_view::npos && head.find('\r') != std::string_view::npos)
    return false;
  for (int lines = 0; !head.empty() && lines < kMostLines;) {
    const std::string_view line = head.substr(0, head.find('\n'));
    head.remove_prefix(std::min(head.size(), line.size() + 1));
    if (line.starts_with("# perf version")) return true;
    if (line.starts_with('#')) continue;
    ++lines;
    const PerfTitle title = parse_perf_title(line);
    const auto frame = parse_perf_frame(title.frame.empty() ? line : title.frame);
    const bool names_a_file =
        frame && (frame->file.starts_with('/') || frame->file.starts_with('['));
    // A line of folded stacks ends in a number, and may be padded before that.
    const std::string_view trimmed = trim_perf_line(line);
    const std::string_view last = trimmed.substr(trimmed.find_last_of(" \t") + 1);
    const bool ends_in_count = last.size() < kShortestAddress && perf_number<std::uint64_t>(last);
    const bool has_symbol = frame && !title.frame.empty() && !frame->symbol.empty();
    if ((title.time && (title.tid || !title.event.empty())) || names_a_file ||
        (!title.event.empty() && !title.frame.empty() && title.rest.empty() && !ends_in_count) ||
        (has_symbol && line.find(';') == std::string_view::npos &&
         !perf_number<std::uint64_t>(frame->symbol)) ||
        (frame && line.starts_with('\t') && !title.frame.empty() && !ends_in_count)) {
      return true;
    }
  }
  return false;
}

}  // namespace jvmbpf
