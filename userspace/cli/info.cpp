#include <memory>

#include "userspace/cli/commands.h"
#include "userspace/cli/inputs.h"
#include "userspace/views/summary.h"

namespace jvmbpf {
namespace {

struct InfoOptions {
  std::vector<std::string> inputs;
  bool json = false;
};

Result<int> run_info(const InfoOptions& options) {
  TRY_VALUE(profile, load_and_warn(options.inputs, Compaction{}));
  TRY(write_to_path("-", [&](Output& out) {
    return options.json ? write_json_info(profile, out) : write_info(profile, out);
  }));
  return 0;
}

}  // namespace

Command info_command() {
  const auto options = std::make_shared<InfoOptions>();
  return {
      .name = "info",
      .usage = "[INPUT] [--json]",
      .summary = "Show what a recording holds, and how far to trust it",
      .description =
          "Prints the machine, the events, the samples that were lost and what recording cost. For "
          "each process it gives how many stacks are complete and named, why the others were cut, "
          "and the step that would improve them.\n"
          "INPUT is jvmbpf.data by default. For part of a `watch` directory, write DIR@FROM..TO.",
      .options = {{"--json", "", "Print one JSON object, for scripts", &options->json}},
      .operands = &options->inputs,
      .examples = {{"jvmbpf info", "Describe jvmbpf.data"},
                   {"jvmbpf info --json | jq .lost", "Check that no sample was lost"}},
      .run = [options] { return run_info(*options); }};
}

}  // namespace jvmbpf
