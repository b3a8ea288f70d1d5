#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include <cstdio>
#include <memory>
#include <set>

#include "base/file.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/output_options.h"
#include "userspace/cli/sampling_options.h"
#include "userspace/cli/start_and_stop.h"
#include "userspace/formats/input.h"
#include "userspace/record/recorder.h"
#include "userspace/views/format_table.h"
#include "userspace/views/summary.h"

namespace jvmbpf {
namespace {

constexpr std::string_view kDefaultRecording = "jvmbpf.data";

struct RecordArguments {
  SamplingArguments sampling;
  std::string duration;
  std::string delay;
  std::string output{kDefaultRecording};
  std::string cut_stack_directory;
  bool spans = false;
  bool driven = false;
};

Result<RecordOptions> parse_record_options(const RecordArguments& arguments) {
  TRY_VALUE(options, arguments.sampling.parse());
  TRY_VALUE(duration, parse_duration_option(arguments.duration));
  options.duration = duration;
  if (!arguments.delay.empty()) {
    const auto delay = parse_time(arguments.delay);
    if (!delay) return usage_error("--delay", delay.error());
    options.delay = *delay;
  }
  if (arguments.output.empty() || arguments.output == "-") {
    return usage_error("-o takes a file's name, since the summary goes to standard output");
  }
  TRY(refuse_picture(arguments.output));
  if (arguments.driven && !options.target.command.empty()) {
    return usage_error("--driven takes no command, since it uses standard input and output");
  }
  options.needs_spans = arguments.spans;
  options.cut_stack_directory = arguments.cut_stack_directory;
  return options;
}

// `-o flame.html` asks for a report, beside the recording `flame.data`.
std::string recording_path_for(const std::string& output) {
  if (format_of_path(output) == nullptr) return output;
  const std::size_t dot = output.rfind(output.ends_with(".pb.gz") ? ".pb.gz" : ".");
  return (dot == std::string::npos ? output : output.substr(0, dot)) + ".data";
}

std::string shell_word(const std::string& word) {
  const bool is_plain = word.find_first_of(" \t\n!\"#$&'()*;<>?[\\]`{|}~") == std::string::npos;
  return is_plain ? word : shell_quoted(word);
}

// One line that rewrites itself, on a terminal only.
class ProgressLine {
 public:
  ProgressLine(const RecordOptions& options, bool driven)
      : duration_(options.duration),
        // A command's own output would be mixed up with it.
        shown_(::isatty(STDERR_FILENO) != 0 && options.target.command.empty() && !driven) {}
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_) std::fputs("\r\033[K", stderr);
  }

  void show(const Progress& progress) const {
    if (!shown_) return;
    constexpr Nanos kWidth = 20;
    std::string line = fmt::format("{} s", progress.elapsed / kSecond);
    if (duration_) {
      const auto done =
          static_cast<std::size_t>(std::min(kWidth, kWidth * progress.elapsed / *duration_));
      line = fmt::format("[{:<{}}] {}", std::string(done, '='), kWidth, line);
    }
    line += ", " + format_count(progress.samples) + " samples";
    if (progress.lost > 0) line += ", " + format_count(progress.lost) + " lost";
    std::fputs(("\r\033[K" + line).c_str(), stderr);
  }

 private:
  std::optional<Nanos> duration_;
  bool shown_;
};

std::string describe_end(const RecordOptions& options) {
  if (options.duration) return "for " + format_duration(*options.duration) + ", or until Ctrl-C";
  if (!options.target.command.empty()) return "until the command ends";
  return options.target.processes.empty() ? "until Ctrl-C" : "until the target ends, or Ctrl-C";
}

using Warnings = std::set<std::string>;

// Gives the warnings that it printed.
Result<Warnings> record_to_file(const RecordOptions& options, ChildCommand* command, int stop_fd,
                                OutputFile& file, bool driven) {
  const ProgressLine progress{options, driven};
  const auto started = [&]() -> Result<void> {
    TRY(file.commit_keeping_old());
    if (driven) {
      static_cast<void>(write_all(STDOUT_FILENO, "recording\n"));  // The driver may have gone.
      return {};
    }
    // A failure after this point must still be the only line that a script sees.
    if (::isatty(STDERR_FILENO) != 0) {
      print_message(fmt::format("recording at {} Hz {}", options.frequency, describe_end(options)));
    }
    return {};
  };
  Warnings warned;
  const auto warn = [&](std::string_view warning) {
    warned.emplace(warning);
    print_message(warning);
  };
  TRY(record(options, command,
             {.output = [&](std::string_view bytes) { return file.write(bytes); },
              .stop_fd = stop_fd,
              .started = started,
              .progress = [&](const Progress& so_far) { progress.show(so_far); },
              .warn = warn}));
  return warned;
}

Result<void> present(const std::string& recording, const std::string& output,
                     const Warnings& warned, int summary_fd) {
  struct stat status {};
  if (::stat(recording.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  TRY_VALUE(profile, load_profile({recording}));
  // The summary repeats no warning, but a report is read later and needs them all.
  std::vector<std::string> all_notes = profile.notes;
  std::erase_if(profile.notes, [&](const std::string& note) { return warned.contains(note); });
  TRY(write_to_descriptor(summary_fd, [&](Output& out) { return write_summary(profile, out); }));
  profile.notes = std::move(all_notes);
  const Format* format = format_of_path(output);
  if (format != nullptr)
    TRY(write_to_path(output, [&](Output& out) { return format->write(profile, View{}, out); }));
  TRY(write_to_descriptor(
      summary_fd, [&](Output& out) { return write_top_findings(std::move(profile), out); }));
  if (format != nullptr) {
    print_message("wrote " + output + ", and the recording " + recording);
  } else {
    const std::string input = recording == kDefaultRecording ? "" : " " + shell_word(recording);
    print_message("wrote " + recording + "; for the flame graph, run: jvmbpf report" + input +
                  " -o flame.html && xdg-open flame.html");
  }
  return {};
}

// As the child of a JVM, for -agentpath and the Java API.
Result<int> run_driven(const RecordOptions& options, const std::string& output) {
  ::setsid();  // The terminal's keys are for the driver.
  TRY_VALUE(signals, watch_stop_signals());
  const Fd stop{::epoll_create1(EPOLL_CLOEXEC)};
  for (const int fd : {signals.get(), STDIN_FILENO}) {
    epoll_event readable{.events = EPOLLIN};
    if (::epoll_ctl(stop.get(), EPOLL_CTL_ADD, fd, &readable) != 0) {
      return Error::from_errno("cannot watch standard input").with_hint("make it a pipe");
    }
  }
  const std::string recording = recording_path_for(output);
  TRY_VALUE(file, OutputFile::claim(recording));
  TRY(record_to_file(options, nullptr, stop.get(), file, true));
  if (const Format* format = format_of_path(output)) {
    TRY_VALUE(profile, load_profile({recording}));
    TRY(write_to_path(output, [&](Output& out) { return format->write(profile, View{}, out); }));
  }
  return 0;
}

Result<int> run_record(const RecordArguments& arguments) {
  TRY_VALUE(options, parse_record_options(arguments));
  if (arguments.driven) return run_driven(options, arguments.output);
  TRY_VALUE(command, prepare_command(options));
  TRY_VALUE(stop, watch_stop_signals());
  const std::string recording = recording_path_for(arguments.output);
  TRY_VALUE(file, OutputFile::claim(recording));  // Until it has been read back for the summary.
  TRY_VALUE(warned,
            record_to_file(options, command ? &*command : nullptr, stop.get(), file, false));

  const int status = command ? end_command(*command, stop.get()) : 0;
  // Standard output is the command's, if there is one.
  TRY(present(recording, arguments.output, warned, command ? STDERR_FILENO : STDOUT_FILENO));
  return status;
}

}  // namespace

Command record_command() {
  const auto arguments = std::make_shared<RecordArguments>();
  std::vector<Option> options = arguments->sampling.options();
  options.insert(
      options.end(),
      {{"-d,--duration", "TIME", "How long to record: 60, 1.5, 500ms, 5m", &arguments->duration},
       {"--delay", "TIME", "Wait this long before sampling", &arguments->delay},
       {"-o,--output", "FILE",
        "The recording (default jvmbpf.data). A name such as flame.html gets that report, and the "
        "recording is flame.data",
        &arguments->output},
       {"--spans", "", "Load the agent into every JVM, so that the Java API's spans are recorded",
        &arguments->spans},
       {"--driven", "",
        "For a program that runs jvmbpf: print only 'recording', once sampling has begun, and stop "
        "at the end of standard input",
        &arguments->driven},
       {"--save-cut-stacks", "DIR",
        "Save the registers and stack memory of cut stacks there, for a bug report",
        &arguments->cut_stack_directory}});
  return {.name = "record",
          .usage = "TARGET [-d TIME] [-F HZ] [-o FILE] [[--] COMMAND...]",
          .summary = "Sample kernel, native and Java stacks into a recording",
          .description =
              "TARGET is -a, -p, --cgroup, --container or a command. With several, the narrowest "
              "wins, and a command beside another target only sets how long to record.\n"
              "Without -d, recording lasts until the command or the -p processes end, or until "
              "Ctrl-C. Under sudo, the command runs as you and the files are yours.\n"
              "Without root, -p and a command still sample your own JVMs, with no kernel frames.",
          .options = std::move(options),
          .operands = &arguments->sampling.target.command,
          .operands_are_command = true,
          .examples = {{"sudo jvmbpf record -a -d 60", "What are my CPUs doing?"},
                       {"sudo jvmbpf record -p shop.jar -d 30 -o flame.html",
                        "One JVM, straight to a flame graph"},
                       {"sudo jvmbpf record --cgroup /system.slice/shop.service",
                        "One service, until Ctrl-C"},
                       {"sudo jvmbpf record -F 999 -- make -j8", "A command and its children"}},
          .run = [arguments] { return run_record(*arguments); }};
}

}  // namespace jvmbpf
