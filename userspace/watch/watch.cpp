#include "userspace/watch/watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <thread>

#include "base/clock.h"
#include "base/own_cost.h"
#include "base/units.h"
#include "userspace/record/event_table.h"
#include "userspace/record/recorder.h"
#include "userspace/watch/cpu_budget.h"
#include "userspace/watch/health.h"

namespace jvmbpf {
namespace {

constexpr Nanos kHealthInterval = 10 * kSecond;
constexpr Nanos kReminderInterval = 3600 * kSecond;
constexpr Nanos kShortestFile = 500 * kMillisecond;
// Only finished files can be deleted, so each must be a small part of the room.
constexpr std::uint64_t kFewestFiles = 4;
// An upload, and a restart, decode a whole file within the recorder.
constexpr std::uint64_t kLargestFile = 16 << 20;

class Watcher final : public Rotation {
 public:
  Watcher(const WatchOptions& options, WatchDirectory& directory, const WatchHooks& hooks)
      : options_(options),
        directory_(directory),
        hooks_(hooks),
        budget_(options.cpu_budget, std::thread::hardware_concurrency(), options.record.frequency),
        frequency_(options.record.frequency) {}

  // On the clock's multiples of --every, so that a range of whole minutes is one of whole files.
  [[nodiscard]] Nanos end_of_file_begun_at(Nanos time) const override {
    const Nanos earliest = time + kShortestFile;
    const Nanos on_the_clock = earliest + (now(CLOCK_REALTIME) - now());
    return earliest + options_.every - on_the_clock % options_.every;
  }

  bool wants_early_end() override { return file_is_full_.exchange(false); }

  std::optional<RateChange> review_rate(Nanos time) override {
    const auto has_ticks = [](const EventRequest& event) {
      const auto kind = find_event_kind(event.name);
      return kind && kind->has(kFollowsFrequency);
    };
    if (std::ranges::none_of(options_.record.events, has_ticks)) return std::nullopt;
    // A lower frequency would not make a backlog any cheaper to send.
    const Nanos uploading = hooks_.upload_tally ? hooks_.upload_tally().cpu_time : 0;
    auto change = budget_.review(time, own_cpu_time() - uploading);
    if (change) hooks_.log(change->reason);
    frequency_ = budget_.frequency();
    return change;
  }

  void begin_file(Nanos unix_time) override {
    directory_.begin_file(unix_time);
    length_ = 0;
    asked_for_end_ = false;
  }

  void end_chunk(const ChunkTally& tally, const Result<void>& written) override {
    health_.samples += tally.samples;
    health_.cut_stacks += tally.cut_stacks;
    for (const auto& [cause, count] : tally.lost) health_.lost[cause] += count;
    health_.bpf_map_bytes = tally.bpf_map_bytes;
    health_.frames = tally.frames;
    if (written) length_ = tally.elapsed;
    follow_pause(written);
    complain(directory_.prune(now(CLOCK_REALTIME)), prune_failed_);
    tell_of_deletions();
    if (directory_.open_bytes() > std::min(directory_.room() / kFewestFiles, kLargestFile) &&
        !std::exchange(asked_for_end_, true)) {
      file_is_full_ = true;
    }
    if (now() >= next_health_) complain(report_health(), health_failed_);
  }

  void end_file() override {
    file_is_full_ = false;
    const auto finished = directory_.end_file(length_);
    complain(finished ? Result<void>{} : finished.error(), rename_failed_);
    if (finished && !*finished) return;  // One that kept its open name is still sent.
    // In this order, or with short files the backlog would never be seen at 0.
    complain(report_health(), health_failed_);
    hooks_.file_finished(directory_.last_finished());
  }

  Result<void> report_health() {
    next_health_ = now() + kHealthInterval;
    if (options_.metrics_path.empty()) return {};
    health_.frequency = frequency_;
    health_.files = directory_.files();
    health_.directory_bytes = directory_.bytes();
    if (hooks_.upload_tally) health_.uploads = hooks_.upload_tally();
    return write_health(health_, options_.metrics_path);
  }

 private:
  // Once, until it has worked again.
  void complain(const Result<void>& status, bool& failed) const {
    if (!std::exchange(failed, !status) && !status) hooks_.log(status.error().text());
  }

  void tell_of_deletions() {
    const std::uint64_t deleted = directory_.deleted_for_room();
    if (std::exchange(health_.deleted_for_room, deleted) == deleted || now() < next_reminder_)
      return;
    next_reminder_ = now() + kReminderInterval;
    hooks_.log(fmt::format("the disk is full, so the oldest files in {} are deleted to make room",
                           directory_.path()));
  }

  void follow_pause(const Result<void>& written) {
    if (std::exchange(health_.paused, !written) == !written) return;
    next_health_ = 0;
    if (written) {
      hooks_.log("writing resumed after " + format_duration(now() - paused_at_));
      return;
    }
    paused_at_ = now();
    const bool is_full = written.error().is_disk_full();
    hooks_.log(fmt::format("{}; writing is paused until {}, and samples are counted as lost",
                           written.error().message(),
                           is_full ? "the full disk has room" : "it works again"));
  }

  const WatchOptions& options_;
  WatchDirectory& directory_;
  const WatchHooks& hooks_;
  CpuBudget budget_;  // The reader thread's.
  std::atomic<std::uint32_t> frequency_;
  std::atomic<bool> file_is_full_ = false;

  // The naming thread's.
  Health health_;
  Nanos length_ = 0;
  Nanos next_health_ = 0;
  Nanos next_reminder_ = 0;
  Nanos paused_at_ = 0;
  bool asked_for_end_ = false;
  bool prune_failed_ = false, health_failed_ = false, rename_failed_ = false;
};

}  // namespace

Result<void> watch(const WatchOptions& options, ChildCommand* command, WatchDirectory& directory,
                   const WatchHooks& hooks) {
  Watcher watcher{options, directory, hooks};
  // On a full disk it must start all the same, to delete old files.
  if (const auto reported = watcher.report_health(); !reported && !reported.error().is_disk_full())
    return reported;
  const auto started = [&]() -> Result<void> {
    const Retention& retention = directory.retention();
    hooks.log(fmt::format("watching at {} Hz into {}: a file every {}, kept for {} and up to {}",
                          options.record.frequency, directory.path(),
                          format_duration(options.every), format_duration(retention.keep),
                          format_size(retention.max_bytes)));
    return {};
  };
  return record(options.record, command,
                {.output = [&](std::string_view bytes) { return directory.append(bytes); },
                 .stop_fd = hooks.stop_fd,
                 .started = started,
                 .warn = hooks.log,
                 .rotation = &watcher});
}

}  // namespace jvmbpf
