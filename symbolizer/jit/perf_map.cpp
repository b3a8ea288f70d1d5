#include "symbolizer/jit/perf_map.h"

#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <string>

#include "base/clock.h"
#include "base/file.h"
#include "symbolizer/jit/code_ranges.h"
#include "symbolizer/jit/perf_map_file.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxPerfMapLine = 2048;  // A longer name is cut.
constexpr std::uint64_t kMaxPerfMapBacklog = 64 << 20;
constexpr std::size_t kPerfMapPiece = 64 << 10;

struct PerfMapLine {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::string_view name;
};

std::string_view without_blanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

bool take_hex_field(std::string_view& text, std::uint64_t& value) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value, 16);
  if (error != std::errc{} || end == last || (*end != ' ' && *end != '\t')) return false;
  text = without_blanks({end, last});
  return true;
}

// "START SIZE NAME".
std::optional<PerfMapLine> parse_perf_map_line(std::string_view text) {
  text = text.substr(0, kMaxPerfMapLine);
  text = text.substr(0, text.find('\n'));
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = without_blanks(text);
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  if (!take_hex_field(text, start) || !take_hex_field(text, size) || start + size <= start) {
    return std::nullopt;
  }
  return PerfMapLine{start, start + size, text};
}

}  // namespace

class PerfMap::State {
 public:
  State(Fd file, Fd proc_directory, FrameTable& frames)
      : file_(std::move(file)),
        proc_directory_(std::move(proc_directory)),
        frames_(frames.lease()) {}

  std::optional<FrameId> frame_at(VirtAddr address) {
    constexpr Nanos kRecheckAfterHit = 10 * kMillisecond;
    const Nanos time = now();
    if (time < next_refresh_ + kRecheckAfterHit) {
      if (const auto frame = look_up(raw(address)); frame || time < next_refresh_) return frame;
    }
    // However fast the file changes, reading it takes at most a tenth of this thread.
    const Nanos cpu = now(CLOCK_THREAD_CPUTIME_ID);
    refresh();
    next_refresh_ = time + 10 * (now(CLOCK_THREAD_CPUTIME_ID) - cpu);
    return look_up(raw(address));
  }

  void refresh() {
    struct stat status {};
    if (::fstat(file_.get(), &status) != 0) return;
    if (status.st_nlink == 0 && reopen() && ::fstat(file_.get(), &status) != 0) return;
    const auto size = static_cast<std::uint64_t>(status.st_size);
    const Nanos modified = status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec;
    if (size != size_ || modified != modified_) {
      if (size <= size_ || fingerprint() != fingerprint_) {
        forget();
      }
      size_ = size;
      modified_ = modified;
      read_new_lines();
      fingerprint_ = fingerprint();
    }
    // A last line with no newline is being written, or is stuck in a buffer that stdio flushed when
    // it was full. Otherwise that is just how the file ends.
    if (consumed_ < size_ && size_ % 1024 != 0 && now(CLOCK_REALTIME) - modified_ > kSecond &&
        !has_unended_line_) {
      has_unended_line_ = true;
      add_line(read_at(file_, consumed_, kMaxPerfMapLine), consumed_);
    }
  }

  [[nodiscard]] std::size_t memory_bytes() const { return ranges_.memory_bytes(); }

 private:
  // Both ends of what has been read. They stay the same when the file only grows.
  [[nodiscard]] std::string fingerprint() const {
    const std::size_t size = std::min<std::uint64_t>(consumed_, 256);
    return read_at(file_, 0, size) + read_at(file_, consumed_ - size, size);
  }

  bool reopen() {
    if (!proc_directory_) return false;
    auto file = open_perf_map_file(proc_directory_);
    if (!file) return false;
    file_ = std::move(*file);
    forget();
    return true;
  }

  void forget() {
    ranges_.clear();
    fingerprint_.clear();
    consumed_ = size_ = 0;
    inside_line_ = false;
  }

  void read_new_lines() {
    has_unended_line_ = false;
    if (size_ - consumed_ > kMaxPerfMapBacklog) {
      ranges_.clear();  // The lines that are skipped may have replaced any of them.
      consumed_ = size_ - kMaxPerfMapBacklog;
      inside_line_ = true;
    }
    while (consumed_ < size_) {
      const std::string piece =
          read_at(file_, consumed_, std::min<std::uint64_t>(kPerfMapPiece, size_ - consumed_));
      std::size_t start = 0;
      for (std::size_t end = 0; (end = piece.find('\n', start)) != std::string::npos;
           start = end + 1) {
        if (std::exchange(inside_line_, false)) continue;
        add_line(std::string_view{piece}.substr(start, end - start), consumed_ + start);
      }
      if (start == 0) {
        if (piece.size() < kPerfMapPiece) return;
        if (!std::exchange(inside_line_, true)) add_line(piece, consumed_);
        start = piece.size();
      }
      consumed_ += start;
    }
  }

  void add_line(std::string_view text, std::uint64_t offset) {
    if (const auto line = parse_perf_map_line(text)) ranges_.add(line->start, {line->end, offset});
  }

  std::optional<FrameId> look_up(std::uint64_t address) {
    CodeRanges::Entry* entry = ranges_.find(address);
    if (entry == nullptr) return std::nullopt;
    CodeRanges::Range& range = entry->second;
    if (range.frame) return range.frame;
    const std::string text = read_at(file_, range.offset, kMaxPerfMapLine);
    const auto line = parse_perf_map_line(text);
    if (!line || line->start != entry->first || line->end != range.end) {
      forget();  // It was rewritten.
      return std::nullopt;
    }
    return range.frame = frames_.intern({.name = line->name, .kind = FrameKind::kC2});
  }

  Fd file_;
  Fd proc_directory_;  // To find a file that replaces ours. It can't come to mean another process.
  FrameTable frames_;
  CodeRanges ranges_;
  std::uint64_t consumed_ = 0;
  std::uint64_t size_ = 0;
  Nanos modified_ = 0;
  std::string fingerprint_;
  bool inside_line_ = false;  // At `consumed_`, in a line that is skipped.
  bool has_unended_line_ = false;
  Nanos next_refresh_ = 0;
};

Result<PerfMap> PerfMap::open(Pid pid, FrameTable& frames) {
  TRY_VALUE(process, open_directory(proc_path(pid, "")));
  TRY_VALUE(file, open_perf_map_file(process));
  return PerfMap{std::make_unique<State>(std::move(file), std::move(process), frames)};
}

Result<PerfMap> PerfMap::open(const Fd& process_root, Pid inner_pid, uid_t owner,
                              FrameTable& frames) {
  TRY_VALUE(file, open_perf_map_file(process_root, inner_pid, owner));
  return PerfMap{std::make_unique<State>(std::move(file), Fd{}, frames)};
}

PerfMap::PerfMap(std::unique_ptr<State> state) : state_(std::move(state)) {}
PerfMap::PerfMap(PerfMap&&) noexcept = default;
PerfMap& PerfMap::operator=(PerfMap&&) noexcept = default;
PerfMap::~PerfMap() = default;

std::optional<FrameId> PerfMap::frame_at(VirtAddr address) { return state_->frame_at(address); }
void PerfMap::refresh() { state_->refresh(); }
std::size_t PerfMap::memory_bytes() const { return state_->memory_bytes(); }

}  // namespace jvmbpf
