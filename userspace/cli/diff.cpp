#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <memory>

#include "base/usage_error.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/inputs.h"
#include "userspace/cli/output_options.h"
#include "userspace/cli/view_options.h"
#include "userspace/formats/input.h"
#include "userspace/query/prepare.h"

namespace jvmbpf {
namespace {

struct DiffArguments {
  std::vector<std::string> inputs;
  OutputArguments output;
  std::string fail_above;
  std::string per;
  ViewArguments view;
};

Result<std::optional<double>> parse_limit(const std::string& text) {
  if (text.empty()) return std::optional<double>{};
  double percent = 0;
  if (absl::SimpleAtod(absl::StripSuffix(text, "%"), &percent) && percent >= 0 &&
      std::isfinite(percent)) {
    return std::optional{percent};
  }
  return usage_error("--fail-above takes a percentage, such as 5, not '" + text + "'");
}

Result<std::optional<Per>> parse_per(const std::string& text) {
  if (text.empty()) return std::optional<Per>{};
  for (const Per per : {Per::kRun, Per::kSecond, Per::kRequest}) {
    if (text == per_name(per)) return std::optional{per};
  }
  return usage_error("--per takes run, second or request, not '" + text + "'");
}

Result<Diff> load_and_compare(std::vector<std::string> inputs, View view, std::optional<Per> per) {
  if (inputs.size() == 1) {
    TRY_VALUE(both, load_profile(inputs));
    TRY(prepare_for_view(both, view));
    return compare_columns(both, view, per);
  }
  move_range_into_inputs(inputs, view);
  TRY_VALUE(before, load_for_view({inputs[0]}, view, true));
  TRY_VALUE(after, load_for_view({inputs[1]}, view, true));
  return compare_profiles(before, after, view, per);
}

Result<int> run_diff(const DiffArguments& arguments) {
  const std::vector<std::string>& inputs = arguments.inputs;
  if (inputs.empty() || inputs.size() > 2)
    return usage_error("diff takes two inputs, BEFORE and AFTER");
  TRY_VALUE(view, arguments.view.parse());
  TRY_VALUE(limit, parse_limit(arguments.fail_above));
  TRY_VALUE(per, parse_per(arguments.per));
  TRY_VALUE(format, arguments.output.choose_format());
  if (format->write_diff == nullptr) {
    return usage_error("a diff can't be written as " + std::string{format->name});
  }
  TRY_VALUE(diff, load_and_compare(inputs, view, per));
  diff.before.label = inputs.front();
  diff.after.label = inputs.back();
  TRY(write_to_path(arguments.output.path,
                    [&](Output& out) { return format->write_diff(diff, out); }));
  if (!limit) return 0;
  if (diff.before.samples == 0 || diff.after.samples == 0) {
    return Error{fmt::format("{} has no samples, so --fail-above checks nothing",
                             diff.after.samples == 0 ? "AFTER" : "BEFORE")};
  }
  const double worst = 100 * worst_regression(diff);
  if (worst <= *limit) return 0;
  return Error{fmt::format("a regression of {:.1f}% per {} is above the limit of {}%", worst,
                           per_name(diff.per), *limit)};
}

}  // namespace

Command diff_command() {
  const auto arguments = std::make_shared<DiffArguments>();
  arguments->view.view.by.clear();
  std::vector<Option> options = arguments->output.options(true);
  options.push_back(
      {"--fail-above", "PERCENT",
       "Exit with status 1 if the total, or one function, grew by more than this share of BEFORE",
       &arguments->fail_above});
  options.push_back({"--per",
                     "WHAT",
                     "Compare totals, rates or the cost of a request",
                     &arguments->per,
                     {"run", "second", "request"}});
  std::ranges::move(arguments->view.options(), std::back_inserter(options));
  return {.name = "diff",
          .usage = "BEFORE AFTER [-f FORMAT] [-o FILE] [--fail-above PERCENT] [--per WHAT] [VIEW]",
          .summary = "Compare two recordings or two time ranges",
          .description =
              "Ranks the code that explains what changed beyond noise. Inlining, and numbers in "
              "the names of lambdas and generated classes, don't count. Changed JVM versions and "
              "flags are listed.\n"
              "It compares totals if both inputs are whole runs of a command, else the cost of a "
              "request if both have -e http, else rates.\n"
              "Each input is a recording, a `watch` directory, or a JFR, pprof, `perf script` or "
              "folded file, and INPUT@FROM..TO takes a time range. Folded stacks with two values "
              "on each line are both inputs in one.",
          .options = std::move(options),
          .operands = &arguments->inputs,
          .examples = {{"jvmbpf diff old.data new.data", "What a deploy changed"},
                       {"jvmbpf diff jvmbpf.data@0..30 jvmbpf.data@30..60 -o diff.html",
                        "Two halves of a minute, as a red and blue flame graph"},
                       {"jvmbpf diff main.data branch.data --fail-above 5", "A check for CI"}},
          .run = [arguments] { return run_diff(*arguments); }};
}

}  // namespace jvmbpf
