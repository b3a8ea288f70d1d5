#include "userspace/watch/watch.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <memory>

#include "base/clock.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/push_options.h"
#include "userspace/cli/sampling_options.h"
#include "userspace/cli/start_and_stop.h"
#include "userspace/push/uploads.h"

namespace jvmbpf {
namespace {

constexpr std::uint32_t kWatchFrequency = 19;
constexpr std::uint64_t kSmallestMaxSize = 1 << 10;

struct WatchArguments {
  SamplingArguments sampling;
  PushArguments push;
  std::string directory;
  std::string every = "1m";
  std::string keep = "7d";
  std::string max_size = "1G";
  std::string cpu_budget = "1";
  std::string metrics;
  std::string config;
};

Result<WatchOptions> parse_watch_options(const WatchArguments& arguments) {
  TRY_VALUE(record, arguments.sampling.parse());
  if (!record.frequency_given) record.frequency = kWatchFrequency;
  record.watching = true;
  if (arguments.directory.empty()) {
    return usage_error("watch needs a directory to write in").with_hint("add --dir DIR");
  }
  const auto every = parse_time(arguments.every);
  if (!every) return usage_error("--every", every.error());
  if (*every < kSecond || *every > 24 * 3600 * kSecond) {
    return usage_error("--every must be from 1s to 1d");
  }
  double percent = 0;
  if (!absl::SimpleAtod(absl::StripSuffix(arguments.cpu_budget, "%"), &percent) ||
      !(percent > 0 && percent <= 100)) {
    return usage_error("--cpu-budget takes a percentage above 0 and up to 100, not '" +
                       arguments.cpu_budget + "'");
  }
  return WatchOptions{std::move(record), *every, percent / 100, arguments.metrics};
}

Result<Retention> parse_retention(const WatchArguments& arguments, Nanos every) {
  const auto keep = parse_time(arguments.keep);
  if (!keep) return usage_error("--keep", keep.error());
  if (*keep == 0) return usage_error("--keep must be more than 0");
  const auto size = parse_size(arguments.max_size);
  if (!size) return usage_error("--max-size", size.error());
  if (*size < kSmallestMaxSize) {
    return usage_error("--max-size must be at least 1k").with_hint("give a unit, as in 500M");
  }
  Retention retention{*keep, *size};
  if (absl::ascii_isalpha(arguments.keep.back())) return retention;
  // Less than one file's length was surely meant as days, and must not cost the history.
  const bool is_slip = *keep < every;
  if (is_slip) retention.spared_before = now(CLOCK_REALTIME);
  print_message(fmt::format(
      "warning: --keep {0} means {0} seconds{1}; give a unit, as in {0}d or {0}s", arguments.keep,
      is_slip ? ", so it is not applied to the files of earlier runs" : ""));
  return retention;
}

Result<int> run_watch(const WatchArguments& arguments) {
  TRY_VALUE(options, parse_watch_options(arguments));
  TRY_VALUE(retention, parse_retention(arguments, options.every));
  TRY_VALUE(push, arguments.push.parse());
  TRY_VALUE(command, prepare_command(options.record));
  TRY_VALUE(stop, watch_stop_signals());
  TRY_VALUE(directory, WatchDirectory::open(arguments.directory, retention));
  TRY_VALUE(uploads,
            Uploads::start(push, directory.path_by_handle(), options.every, print_message));
  WatchHooks hooks{.stop_fd = stop.get(), .log = print_message};
  if (!push.receivers.empty()) {
    hooks.file_finished = [&](const HistoryFile& file) { uploads.add(file); };
    hooks.upload_tally = [&] { return uploads.tally(); };
  }
  TRY(watch(options, command ? &*command : nullptr, directory, hooks));
  return command ? end_command(*command, stop.get()) : 0;
}

}  // namespace

Command watch_command() {
  const auto arguments = std::make_shared<WatchArguments>();
  std::vector<Option> options = arguments->sampling.options();
  for (Option& option : options) {
    if (option.value_name == "HZ") option.help = "Samples a second on each CPU (default 19)";
  }
  options.insert(options.end(),
                 {{"--dir", "DIR", "Where the files go", &arguments->directory},
                  {"--every", "TIME", "The length of a file (default 1m)", &arguments->every},
                  {"--keep", "TIME", "Delete files older than this (default 7d)", &arguments->keep},
                  {"--max-size", "SIZE", "Delete the oldest files beyond this total (default 1G)",
                   &arguments->max_size},
                  {"--cpu-budget", "PERCENT",
                   "Lower the frequency while jvmbpf uses more of the machine's CPU (default 1)",
                   &arguments->cpu_budget},
                  {"--metrics", "FILE", "Keep jvmbpf's own health there, as Prometheus text",
                   &arguments->metrics},
                  {"--config", "FILE", "Read options from this TOML file; the command line wins",
                   &arguments->config}});
  for (Option& option : arguments->push.options()) options.push_back(std::move(option));
  return {
      .name = "watch",
      .usage = "TARGET --dir DIR [-F HZ] [-e EVENT]... [--every TIME] [--keep TIME]",
      .summary = "Record for ever into a directory of rotating files",
      .description =
          "TARGET and the events are those of `record`. `report`, `diff` and `info` take the "
          "directory and a time range, also while this runs.\n"
          "A restart carries on in the same directory. On a full disk the oldest files make room.",
      .options = std::move(options),
      .operands = &arguments->sampling.target.command,
      .operands_are_command = true,
      .examples = {{"sudo jvmbpf watch -a --dir hist", "The whole machine, from now on"},
                   {"jvmbpf report hist --from 03:10 --to 03:15", "What happened then"},
                   {"jvmbpf diff hist@-2m..-1m hist@-1m..", "What has just changed"},
                   {"sudo jvmbpf watch -a --dir hist --pyroscope http://localhost:4040",
                    "Also upload each file"}},
      .run = [arguments] { return run_watch(*arguments); }};
}

}  // namespace jvmbpf
