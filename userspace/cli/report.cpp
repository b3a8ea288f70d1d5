#include <algorithm>
#include <iterator>
#include <memory>

#include "userspace/cli/commands.h"
#include "userspace/cli/inputs.h"
#include "userspace/cli/output_options.h"
#include "userspace/cli/view_options.h"
#include "userspace/views/text_parts.h"

namespace jvmbpf {
namespace {

struct ReportArguments {
  std::vector<std::string> inputs;
  OutputArguments output;
  ViewArguments view;
};

Result<int> run_report(const ReportArguments& arguments) {
  TRY_VALUE(view, arguments.view.parse());
  TRY_VALUE(format, arguments.output.choose_format());
  std::vector<std::string> inputs = arguments.inputs;
  move_range_into_inputs(inputs, view);
  TRY_VALUE(profile, load_for_view(inputs, view, !format->lists_every_sample));
  TRY_VALUE(selection, select_samples(profile, view));
  TRY(write_to_path(arguments.output.path,
                    [&](Output& out) { return format->write_selection(selection, out); }));
  if (selection.samples.empty() && format->name != "text") {  // Text says so itself.
    print_message("warning: the report is empty. " + why_empty(selection));
  }
  return 0;
}

}  // namespace

Command report_command() {
  const auto arguments = std::make_shared<ReportArguments>();
  std::vector<Option> options = arguments->output.options(false);
  std::ranges::move(arguments->view.options(), std::back_inserter(options));
  return {.name = "report",
          .usage = "[INPUT...] [-f FORMAT] [-o FILE] [VIEW]",
          .summary = "Show a recording as text, a flame graph or another tool's format",
          .description =
              "INPUT is a recording (jvmbpf.data by default), a `watch` directory, or a JFR, "
              "pprof, `perf script` or folded file, gzipped or not. Several "
              "are merged, and INPUT@FROM..TO takes a time range. It needs no root, and works on "
              "another machine.\n"
              "RE is an unanchored RE2 expression. Repeats of one option are ORed, and --exclude "
              "wins.",
          .options = std::move(options),
          .operands = &arguments->inputs,
          .examples = {{"jvmbpf report", "Findings, and where your own code spends its time"},
                       {"jvmbpf report -o flame.html", "The flame graph, as one offline page"},
                       {"jvmbpf report --where process=shop --from -30s --lines",
                        "The last half minute of one program, by line"},
                       {"jvmbpf report -f folded --by pid,thread --annotate", "Folded stacks"}},
          .run = [arguments] { return run_report(*arguments); }};
}

}  // namespace jvmbpf
