#include "userspace/cli/view_options.h"

#include <absl/strings/str_split.h>

#include <iterator>

#include "base/units.h"
#include "base/usage_error.h"

namespace jvmbpf {

std::vector<Option> ViewArguments::frame_options() {
  return {
      {"--mine", "PREFIX", "Your own packages (default: all but the JDK and known libraries)",
       &view.mine},
      {"--focus", "RE", "Keep stacks with a matching frame, and start them at the outermost",
       &view.focus},
      {"--hide", "RE", "Take matching frames out. Their time goes to the caller", &view.hide},
      {"--only",
       "KIND",
       "Take out all frames but Java's, or but your own",
       &only,
       {"java", "mine"}},
      {"--collapse-recursion", "", "Fold calls that repeat: a;b;a;b;c becomes a;b;c",
       &view.collapse_recursion},
  };
}

std::vector<Option> ViewArguments::options() {
  std::vector<Option> all{
      {"-e,--event", "EVENT", "Which event (default: the first recorded)", &view.event},
      {"--by", "KEY[,...]", "Root frames, in order: " + list_group_keys() + ", or none", &by},
      {"--where", "KEY=RE", "Keep samples whose key matches", &where},
      {"--include", "RE", "Keep stacks with a matching frame", &view.include},
      {"--exclude", "RE", "Drop stacks with a matching frame", &view.exclude},
      {"--from", "TIME", "From the start, from the end if negative, or a clock time", &view.from},
      {"--to", "TIME", "Likewise", &view.to},
      {"--during", "METHOD", "Keep what threads did in these java: calls, requests or named spans",
       &view.during},
      {"--slower-than", "TIME", "With --during, only in calls that took this long", &slower_than},
      {"--follow", "", "Continue each wait with what the thread that it waited for did meanwhile",
       &view.follow},
      {"--source", "DIR|JAR", "Where your source is, to show its lines", &view.source},
      {"--lines", "", "Add line numbers", &view.lines},
      {"--signatures", "", "Add parameter types", &view.signatures},
      {"--annotate", "", "Add each frame's kind, as in name_[j]", &view.annotate},
      {"--reverse", "", "Callees first", &view.reverse},
      {"--count", "", "Count events in place of summing their values", &view.count},
      {"--no-idle", "", "Drop threads that are waiting for work", &view.no_idle},
  };
  std::ranges::move(frame_options(), std::back_inserter(all));
  return all;
}

Result<View> ViewArguments::parse() const {
  View parsed = view;
  if (!only.empty()) parsed.only = only == "java" ? KeptFrames::kJava : KeptFrames::kMine;
  if (!by.empty()) parsed.by.clear();
  const std::vector<std::string> keys = absl::StrSplit(by, ',', absl::SkipEmpty());
  for (const std::string& name : keys) {
    if (name == "none") continue;
    const auto key = parse_group_key(name);
    if (!key) return key.error().with_context("--by");
    parsed.by.push_back(*key);
  }
  for (const std::string& filter : where) {
    const std::size_t equals = filter.find('=');
    if (equals == std::string::npos) {
      return usage_error("--where takes KEY=RE, not '" + filter + "'");
    }
    const auto key = parse_group_key(filter.substr(0, equals));
    if (!key) return key.error().with_context("--where");
    parsed.where.push_back({*key, filter.substr(equals + 1)});
  }
  if (!slower_than.empty()) {
    if (view.during.empty()) return usage_error("--slower-than needs --during METHOD");
    const auto time = parse_time(slower_than);
    if (!time) return usage_error("--slower-than", time.error());
    parsed.slower_than = *time;
  }
  return parsed;
}

}  // namespace jvmbpf
