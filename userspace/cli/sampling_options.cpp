#include "userspace/cli/sampling_options.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/units.h"
#include "base/usage_error.h"
#include "symbolizer/hotspot/jvm_description.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

// Above this, the interrupts alone take a third of each CPU.
constexpr std::uint32_t kMaxFrequency = 20'000;
constexpr std::size_t kMaxEvents = 32;

Result<std::uint32_t> parse_count_option(std::string_view option, const std::string& text,
                                         std::uint32_t fallback, std::uint32_t most) {
  if (text.empty()) return fallback;
  std::uint32_t value = 0;
  if (absl::SimpleAtoi(text, &value) && value >= 1 && value <= most) return value;
  return usage_error(
      fmt::format("{} takes a whole number from 1 to {}, not '{}'", option, most, text));
}

// Without COMMAND's arguments, which can hold secrets in any form.
std::string own_command_line(std::size_t command_words) {
  std::vector<std::string> words = read_command_line(static_cast<Pid>(::getpid()));
  if (command_words > 1 && command_words < words.size())
    words.resize(words.size() - command_words + 1);
  for (std::string& word : words) word = mask_secrets(word);
  return absl::StrJoin(words, " ");
}

}  // namespace

std::vector<Option> SamplingArguments::options() {
  return {
      {"-a,--all", "", "Every process", &target.all},
      {"-p,--pid", "PID|NAME[,...]", "These processes, by id, program name, main class or jar",
       &process_lists},
      {"--cgroup", "PATH", "A cgroup and its descendants", &target.cgroup},
      {"--container", "NAME|ID", "A container, or NAMESPACE/POD[/CONTAINER]", &target.container},
      {"-F,--frequency", "HZ", "Samples a second on each CPU (default 99)", &frequency},
      {"-e,--event", "EVENT", "What to sample (default cpu)", &events},
      {"--java",
       "MODE",
       "Where Java frames come from (default auto)",
       &java,
       {"auto", "agct", "outside", "off"}},
      {"--allow-deopt", "", "Let method probes make a JDK before 23 compile all its code again",
       &allow_deopt},
      {"--begin", "FN", "Record a process only from a call of this native function",
       &begin_function},
      {"--end", "FN", "Until a call of this one", &end_function},
      {"--max-depth", "N", "Physical frames kept of a stack (default 2048)", &max_depth},
      {"-g", "", "Accepted as perf's; stacks are always recorded", &call_graph},
  };
}

std::vector<Option> SamplingArguments::only(std::initializer_list<std::string_view> names) {
  std::vector<Option> kept = options();
  std::erase_if(kept, [&](const Option& option) {
    return std::ranges::none_of(
        names, [&](std::string_view name) { return option.names.ends_with(name); });
  });
  return kept;
}

bool SamplingArguments::names_a_target() const {
  return target.all || !process_lists.empty() || !target.cgroup.empty() ||
         !target.container.empty() || !target.command.empty();
}

Result<RecordOptions> SamplingArguments::parse() const {
  if (!names_a_target()) {
    return usage_error("nothing to profile")
        .with_hint("give -a, -p PID, --cgroup PATH, --container NAME or a command");
  }
  RecordOptions options;
  options.target = target;
  options.command_line = own_command_line(target.command.size());
  for (const std::string& list : process_lists) {
    for (const auto name : absl::StrSplit(list, ',')) {
      if (name.empty()) return usage_error("-p has an empty entry in '" + list + "'");
      options.target.processes.emplace_back(name);
    }
  }
  if (!events.empty()) options.events.clear();
  if (events.size() > kMaxEvents)
    return usage_error(fmt::format("-e: at most {} events", kMaxEvents));
  for (const std::string& text : events) {
    TRY_VALUE(event, parse_event_request(text));
    if (std::ranges::count(options.events, event.name, &EventRequest::name) != 0) {
      return usage_error("-e " + event.name + " is given twice");
    }
    options.events.push_back(std::move(event));
  }
  TRY_VALUE(hertz, parse_count_option("-F", frequency, options.frequency, kMaxFrequency));
  TRY_VALUE(depth, parse_count_option("--max-depth", max_depth, options.max_depth, MAX_FRAMES));
  options.frequency = hertz;
  options.frequency_given = !frequency.empty();
  if (begin_function.empty() != end_function.empty() ||
      (!begin_function.empty() && begin_function == end_function)) {
    return usage_error("--begin and --end go together, and name two different functions");
  }
  options.begin_function = begin_function;
  options.end_function = end_function;
  options.max_depth = depth;
  options.allow_deopt = allow_deopt;
  options.java = parse_java_mode(java).value_or(JavaMode::kAuto);
  return options;
}

Result<std::optional<Nanos>> parse_duration_option(const std::string& text) {
  if (text.empty()) return std::optional<Nanos>{};
  const auto duration = parse_time(text);
  if (!duration) return usage_error("-d", duration.error());
  if (*duration == 0) return usage_error("-d must be more than 0");
  return std::optional{*duration};
}

}  // namespace jvmbpf
