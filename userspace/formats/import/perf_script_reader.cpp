#include <absl/container/flat_hash_set.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "userspace/formats/import/perf_frames.h"
#include "userspace/formats/import/readers.h"

namespace jvmbpf {
namespace {

constexpr const char* kAllPerfProcesses = "[all processes]";

// `cycles` from `cycles:upp`.
std::string without_perf_modifiers(const std::string& event) {
  const std::size_t colon = event.rfind(':');
  const bool has_some = colon != std::string::npos &&
                        event.find_first_not_of("ukhIGHpPSDWeb", colon + 1) == std::string::npos;
  return has_some ? event.substr(0, colon) : event;
}

// A sample is a title, then either its one frame on that line, or a call chain and a blank line.
class PerfScriptReader {
 public:
  explicit PerfScriptReader(ImportBuilder& builder) : builder_(builder) {}

  void read_line(std::string_view line) {
    if (++line_number_ == 1 && line.starts_with("\uFEFF")) line.remove_prefix(3);
    const std::string_view trimmed = trim_perf_line(line);
    const bool follows_blank = std::exchange(is_after_blank_, trimmed.empty());
    // Where titles are unmistakable, they alone divide the samples.
    if (trimmed.empty()) return has_times_ ? void() : end_sample();
    if (trimmed == "#" || (line.starts_with("# ") && !parse_perf_title(line).time)) return;
    if (line.starts_with('\t')) {
      if (const auto frame = parse_perf_frame(line)) return add_to_chain(*frame);
    }
    if (frames_.add_source_line(line)) return;
    const PerfTitle title = parse_perf_title(line);
    if (is_open_ && !has_own_frame_ && !title.time) {  // The tabs may have become spaces.
      if (const auto frame = parse_perf_frame(line);
          frame && (is_chain_ || !title.tid) && (!follows_blank || !frame->file.empty()))
        return add_to_chain(*frame);
    }
    if (const std::size_t record = line.find("PERF_RECORD_"); record != std::string_view::npos)
      return read_record(trim_perf_line(line.substr(record)));
    // perf's warnings can have a colon too.
    const bool is_title = title.is_certain() && (title.time || !has_times_) &&
                          (title.time || title.tid || title.rest.empty() || !title.frame.empty());
    // It may be a damaged title, whose frames must not join the sample before.
    if (!is_title && has_times_ && follows_blank) end_sample();
    if (!is_title && (is_open_ || has_times_)) return skip_line(line_number_);
    end_sample();
    title_line_ = line;
    title_number_ = line_number_;
    if (!is_title || (!title.time && !title.tid && title.frame.empty()))
      return;  // Until a frame follows.
    is_open_ = true;
    has_times_ = title.time.has_value();
    if (const auto frame = parse_perf_frame(title.frame)) {
      frames_.add(*frame);
      has_own_frame_ = true;
    }
  }

  // perf ends each line, but an editor may not.
  void read_unended_line(std::string_view line) {
    if (trim_perf_line(line).empty()) return;
    const PerfTitle title = parse_perf_title(line);
    const auto frame = parse_perf_frame(title.frame.empty() ? line : title.frame);
    if (frame && (!frame->file.empty() || !names_files_)) return read_line(line);
    if (!frame && !names_files_ && !is_chain_) return read_line(line);
    if (is_open_ && !is_after_blank_ && !has_own_frame_ && (is_chain_ || line.starts_with('\t'))) {
      is_open_ = false;
      title_line_.clear();
    }
    builder_.warn(
        fmt::format("is cut short at line {}; showing the samples before that", line_number_ + 1));
  }

  TimeRange finish() {
    end_sample();
    if (!builder_.has_samples()) {
      throw ImportRefused{
          Error{"it starts as the output of `perf script` does, but has no sample"}.with_hint(
              "`perf report --stats` shows whether perf recorded any")};
    }
    if (skipped_ > 0) {
      builder_.warn(fmt::format("has {} that are no part of a sample, from line {} on",
                                counted(skipped_, "line"), first_skipped_));
    }
    if (const auto all = processes_.find(std::nullopt); all != processes_.end()) {
      builder_.note(
          "The text doesn't say which process a thread is of. `perf script -F +pid` does.");
      if (comms_ == 1 && !first_comm_.empty())
        process(all->second).name = builder_.text(first_comm_);
    }
    // Samples lie a period apart, and each stands for the time until the next.
    if (import_.has_times) time_.to += std::max(last_tick_, kMicrosecond);
    for (Sample& sample : std::span{builder_.profile().samples}.subspan(first_sample_))
      sample.time = import_.has_times ? sample.time : 0;
    return builder_.finish(import_, {import_.has_times ? time_ : TimeRange{}}, false);
  }

 private:
  void skip_line(std::size_t number) {
    if (skipped_++ == 0) first_skipped_ = number;
  }

  void add_to_chain(const PerfFrame& frame) {
    if (std::exchange(has_own_frame_, false)) frames_.clear();  // That was `-F +addr`.
    is_open_ = is_chain_ = true;
    names_files_ = !frame.file.empty();
    frames_.add(frame);
  }

  void read_record(std::string_view record) {
    constexpr std::string_view kLost = "PERF_RECORD_LOST lost ";
    std::uint64_t lost = 0;
    if (record.starts_with(kLost) &&
        absl::SimpleAtoi(std::string{record.substr(kLost.size())}, &lost))
      builder_.lose("perf's ring full", lost);
  }

  Process& process(ProcessId id) { return builder_.profile().processes[raw(id)]; }

  // Its name is that of its first thread, which an exec changes.
  ProcessId process_of(const PerfTitle& title) {
    const bool is_main = title.pid && title.pid == title.tid;
    const auto found = processes_.find(title.pid);
    const std::string comm = title.comm.empty() ? "[unknown]" : to_valid_utf8(title.comm);
    if (found != processes_.end()) {
      if (!is_main || process(found->second).name == comm) return found->second;
      if (has_main_name_.insert(*title.pid).second) {
        process(found->second).name = builder_.text(comm);
        return found->second;
      }
    }
    if (is_main) has_main_name_.insert(*title.pid);
    return processes_[title.pid] =
               builder_.add_process({.pid = Pid{title.pid.value_or(0)},
                                     .name = title.pid ? builder_.text(comm) : kAllPerfProcesses});
  }

  EventId event_of(const PerfTitle& title) {
    const std::string given{title.event};
    if (const auto found = events_.find(given); found != events_.end()) return found->second;
    Event event{given.empty() ? "samples" : builder_.text(without_perf_modifiers(given)), "count"};
    if (title.period && (event.name == "cpu-clock" || event.name == "task-clock"))
      event = {"cpu", "ns", *title.period, Quantity::kCpuTime};
    // Two that differ only in their modifiers both keep them.
    if (const auto [first, is_new] = first_spellings_.try_emplace(event.name, given); !is_new) {
      if (Event* other = builder_.find_event(event.name);
          other != nullptr && other->quantity != Quantity::kCpuTime)
        other->name = builder_.text(first->second);
      event.name = builder_.text(given);
    }
    builder_.hold(given.size() + sizeof(event));
    const int rank = event.quantity == Quantity::kCpuTime ? 0
                     : event.name.starts_with("cycles")   ? 1
                                                          : 2;
    return events_[given] = builder_.event(event, rank);
  }

  void add_sample(const PerfTitle& title) {
    const ImportedStack stack = frames_.stack(is_chain_);
    const ProcessId owner = process_of(title);
    if (frames_.are_of_a_jvm() && !process(owner).jvm) process(owner).jvm.emplace();
    if (comms_ < 2 && (comms_ == 0 || title.comm != first_comm_) && ++comms_ == 1)
      first_comm_ = title.comm;
    const Sample sample{
        .time = std::min(title.time.value_or(0), kLatestImportTime),
        .weight = title.period.value_or(1),
        .stack = stack.id,
        .thread = builder_.thread({owner, Pid{title.tid.value_or(0)}, std::string{title.comm}}),
        .event = event_of(title),
        .cpu = static_cast<std::uint16_t>(title.cpu.value_or(0)),
        .cut = stack.cut};
    if (!builder_.has_samples()) time_ = {sample.time, sample.time};
    time_ = {std::min(time_.from, sample.time), std::max(time_.to, sample.time)};
    if (title.event.find("-clock") != std::string_view::npos)
      last_tick_ = static_cast<Nanos>(std::min<std::uint64_t>(sample.weight, kSecond));
    builder_.add(sample);
    import_.has_times = import_.has_times && title.time;
    import_.has_pids = import_.has_pids && title.pid;
    import_.has_threads = import_.has_threads && (title.tid || !title.comm.empty());
    import_.has_cpus = import_.has_cpus && title.cpu;
  }

  void end_sample() {
    if (is_open_) {
      const PerfTitle title = parse_perf_title(title_line_);
      if (const auto frame = parse_perf_frame(title.frame); frame && !is_chain_)
        names_files_ = !frame->file.empty();
      // Frames without a title, where the others have one, are the rest of a damaged sample.
      if (title.time || !has_times_)
        add_sample(title);
      else
        skip_line(line_number_);
    } else if (!title_line_.empty()) {
      skip_line(title_number_);
    }
    title_line_.clear();
    frames_.clear();
    is_open_ = is_chain_ = has_own_frame_ = false;
  }

  ImportBuilder& builder_;
  const std::size_t first_sample_ = builder_.profile().samples.size();
  std::size_t line_number_ = 0, skipped_ = 0, first_skipped_ = 0;
  bool has_times_ = false, names_files_ = false;  // As the lines so far have.

  std::string title_line_;
  std::size_t title_number_ = 0;
  PerfFrames frames_{builder_};
  bool is_open_ = false, is_chain_ = false, has_own_frame_ = false, is_after_blank_ = false;

  Import import_{"perf script", true, true, true, true};
  TimeRange time_;
  Nanos last_tick_ = 0;
  int comms_ = 0;  // Counted to two.
  std::string first_comm_;
  absl::flat_hash_map<std::optional<std::uint32_t>, ProcessId> processes_;
  absl::flat_hash_set<std::uint32_t> has_main_name_;
  absl::flat_hash_map<std::string, EventId> events_;
  absl::flat_hash_map<std::string, std::string> first_spellings_;
};

}  // namespace

TimeRange read_perf_script(const NextBlock& next_block, ImportBuilder& builder) {
  constexpr std::size_t kLongestLine = std::size_t{1} << 20;
  PerfScriptReader reader{builder};
  std::string line;
  for (std::string_view block = next_block(); !block.empty(); block = next_block()) {
    for (std::size_t end = 0; (end = block.find('\n')) != std::string_view::npos;) {
      reader.read_line(line.append(block.substr(0, end)));
      line.clear();
      block.remove_prefix(end + 1);
    }
    if (line.append(block).size() > kLongestLine) {
      builder.warn("is damaged by a line of over 1 MB; showing the samples before that");
      return reader.finish();
    }
  }
  reader.read_unended_line(line);
  return reader.finish();
}

}  // namespace jvmbpf
