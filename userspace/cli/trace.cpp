#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>
#include <memory>

#include "base/units.h"
#include "base/usage_error.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/sampling_options.h"
#include "userspace/cli/start_and_stop.h"
#include "userspace/cli/trace_output.h"
#include "userspace/formats/recording/recording_reader.h"
#include "userspace/record/recorder.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

struct TraceArguments {
  SamplingArguments sampling;
  std::vector<std::string> operands;
  std::string duration;
  bool json = false;
};

Result<RecordOptions> parse_trace_options(TraceArguments arguments) {
  // The operands that come after `--` are a COMMAND.
  const std::vector<std::string> words = read_command_line(static_cast<Pid>(::getpid()));
  if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end()) {
    arguments.sampling.target.command.assign(dashes + 1, words.end());
    arguments.operands.resize(
        arguments.operands.size() -
        std::min(arguments.operands.size(), arguments.sampling.target.command.size()));
  }
  if (arguments.operands.empty()) {
    return usage_error("trace needs a METHOD").with_hint("give one as pkg.Class.method");
  }
  for (const std::string& method : arguments.operands) {
    arguments.sampling.events.push_back(method.starts_with("java:") ? method : "java:" + method);
  }
  TRY_VALUE(options, arguments.sampling.parse());
  for (EventRequest& event : options.events) {
    if (event.min) return usage_error("trace counts every call, and takes no min=");
    event.min = std::numeric_limits<Nanos>::max();
  }
  TRY_VALUE(duration, parse_duration_option(arguments.duration));
  options.duration = duration;
  return options;
}

Result<int> run_trace(const TraceArguments& arguments) {
  TRY_VALUE(options, parse_trace_options(arguments));
  TRY_VALUE(command, prepare_command(options));
  TRY_VALUE(stop, watch_stop_signals());

  std::vector<MethodTimes> methods;
  std::vector<MethodTimes> shown;
  options.on_method_times = [&](const std::vector<MethodTimes>& latest) {
    methods = latest;
    std::ranges::stable_sort(methods, std::greater{}, &MethodTimes::time);
  };
  const auto show_interval = [&](const Progress& progress) {
    if (::isatty(STDERR_FILENO) == 0) return;
    std::fputs(trace_interval_lines(methods, shown, progress.elapsed).c_str(), stderr);
    shown = methods;
  };
  Profile profile;
  RecordingReader reader{profile};
  TRY(record(options, command ? &*command : nullptr,
             {.output = [&](std::string_view bytes) { return reader.feed(bytes); },
              .stop_fd = stop.get(),
              .progress = show_interval,
              .warn = print_message}));
  const int status = command ? end_command(*command, stop.get()) : 0;

  if (std::ranges::none_of(methods, &MethodTimes::probed)) {
    for (const Process& process : profile.processes) {
      for (const std::string& note : process.notes) print_message(note);
    }
    const bool had_agent = std::ranges::any_of(
        profile.processes, [](const Process& each) { return each.jvm && each.jvm->agent; });
    return Error{"no method got a probe"}.with_hint(
        had_agent ? "name one as pkg.Class.method, with $ before a nested class"
                  : "no JVM had loaded the agent by the end; a busy one needs a longer -d");
  }
  TRY(write_to_path("", [&](Output& out) -> Result<void> {
    (arguments.json ? write_trace_json : write_trace_text)(methods, profile.duration, out);
    return {};
  }));
  return status;
}

}  // namespace

Command trace_command() {
  const auto arguments = std::make_shared<TraceArguments>();
  std::vector<Option> options = arguments->sampling.options();
  std::erase_if(options, [](const Option& option) {
    const auto is_it = [&](const char* name) { return option.names.ends_with(name); };
    return std::ranges::none_of(
        std::array{"--all", "--pid", "--cgroup", "--container", "--allow-deopt"}, is_it);
  });
  options.push_back(
      {"-d,--duration", "TIME", "How long to trace (default: until Ctrl-C)", &arguments->duration});
  options.push_back({"--json", "", "Print the result as JSON", &arguments->json});
  return {.name = "trace",
          .usage = "TARGET METHOD... [-d TIME] [--json] [-- COMMAND...]",
          .summary = "Count and time every call of Java methods, with percentiles and a histogram",
          .description =
              "METHOD is pkg.Class.method, where * stands for any text. Probes go into the running "
              "JVM's bytecode, and come out at the end, even if jvmbpf is killed.\n"
              "Before JDK 23 the first probe makes the JVM compile all its code again, which slows "
              "it for a while, so those need --allow-deopt.",
          .options = std::move(options),
          .operands = &arguments->operands,
          .examples = {{"sudo jvmbpf trace -p shop.jar shop.Cart.total -d 30",
                        "How long does it take?"},
                       {"sudo jvmbpf trace -p shop.jar 'shop.db.*Dao.*' --json",
                        "Every method of some classes"}},
          .run = [arguments] { return run_trace(*arguments); }};
}

}  // namespace jvmbpf
