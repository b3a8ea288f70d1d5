#include <algorithm>
#include <memory>

#include "base/output_file.h"
#include "base/usage_error.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/inputs.h"
#include "userspace/cli/output_options.h"
#include "userspace/formats/recording/rewrite.h"
#include "userspace/profile/ranges.h"
#include "userspace/views/format_table.h"

namespace jvmbpf {
namespace {

struct MergeArguments {
  std::vector<std::string> inputs;
  std::string output;
};

Result<int> run_merge(const MergeArguments& arguments) {
  if (arguments.inputs.empty() || arguments.output.empty()) {
    return usage_error("merge needs INPUT... and -o FILE");
  }
  TRY(refuse_picture(arguments.output));
  TRY_VALUE(profile, load_and_warn(arguments.inputs, std::nullopt));
  if (std::ranges::any_of(profile.processes, is_placeholder)) {
    return Error{"folded stacks can't become a recording"}.with_hint(
        "merge them with `jvmbpf report -f folded`");
  }
  if (profile.imported && format_of_path(arguments.output) == nullptr) {
    return Error{"another profiler's file can't become a recording"}.with_hint(
        "`jvmbpf report` takes several inputs, and writes them as one with -f jfr or -f pprof");
  }
  if (profile.duration > 0 && recorded_time(profile) == 0) {
    print_message("warning: nothing was recorded in that time range");
  }
  join_repeats(profile);
  if (const Format* format = format_of_path(arguments.output)) {
    TRY(write_to_path(arguments.output,
                      [&](Output& out) { return format->write(profile, View{}, out); }));
    return 0;
  }
  TRY_VALUE(file, OutputFile::claim(arguments.output));
  TRY(write_as_recording(profile, [&](std::string_view bytes) { return file.write(bytes); }));
  TRY(file.commit_keeping_old());
  return 0;
}

}  // namespace

Command merge_command() {
  const auto arguments = std::make_shared<MergeArguments>();
  return {.name = "merge",
          .usage = "INPUT... -o FILE",
          .summary = "Join recordings, or parts of them, into one",
          .description =
              "INPUT is a recording, and INPUT@FROM..TO takes a time range. The result "
              "reports as its inputs do: time between them, or outside a range, does not count. An "
              "earlier recording FILE becomes FILE.old.",
          .options = {{"-o,--output", "FILE",
                       "The new recording. A name such as flame.html gets that report",
                       &arguments->output}},
          .operands = &arguments->inputs,
          .examples = {{"jvmbpf merge jvmbpf.data@-30s.. -o incident.data",
                        "Keep only the last half minute"}},
          .run = [arguments] { return run_merge(*arguments); }};
}

}  // namespace jvmbpf
