#include <fmt/core.h>
#include <fnmatch.h>

#include <memory>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "userspace/cli/commands.h"
#include "userspace/events/probes/code_files.h"
#include "userspace/events/probes/probe_names.h"
#include "userspace/record/event_table.h"
#include "userspace/system/kernel_events.h"
#include "userspace/system/procfs.h"
#include "userspace/target/target.h"

namespace jvmbpf {
namespace {

struct ListArguments {
  std::vector<std::string> processes;
  std::vector<std::string> patterns;
};

class EventListing {
 public:
  explicit EventListing(const std::string& pattern) : glob_("*" + pattern + "*") {}

  void offer(const std::string& name, std::string_view kind) {
    if (::fnmatch(glob_.c_str(), name.c_str(), FNM_CASEFOLD) != 0) return;
    if (listed_.insert(name).second) {
      text_ += fmt::format("{:<48} {}\n", printable(name), printable(kind));
    }
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string glob_;
  std::set<std::string> listed_;
  std::string text_;
};

void list_machine_events(EventListing& listing, bool with_functions) {
  for (const std::string& name : built_in_event_names()) listing.offer(name, "event");
  for (const Counter& counter : named_counters()) {
    if (!counter.check()) continue;
    listing.offer(counter.name,
                  counter.type == PERF_TYPE_SOFTWARE ? "software counter" : "hardware counter");
  }
  if (const auto tracepoints = tracepoint_names()) {
    for (const std::string& name : *tracepoints) listing.offer(name, "tracepoint");
  } else {
    print_message(tracepoints.error().text());
  }
  if (!with_functions || !kernel_has_kprobes()) return;
  for (const std::string& name : kernel_function_names()) {
    listing.offer("kprobe:" + name, "kernel function");
  }
}

Result<void> list_process_probes(EventListing& listing, Pid pid) {
  TRY_VALUE(root, open_directory(proc_path(pid, "root")));
  TRY_VALUE(files, mapped_code_files(pid));
  for (const CodeFile& file : files) {
    const auto code = ProbeFile::open(file.fd, file.path, root);
    if (!code) continue;
    const std::string prefix = fmt::format("uprobe:{}:", base_name(file.path));
    code->for_each_name(ProbeName::Kind::kMarker, [&](std::string_view name) {
      listing.offer("usdt:" + std::string{name}, "USDT probe");
    });
    code->for_each_name(ProbeName::Kind::kFunction, [&](std::string_view name) {
      listing.offer(prefix + std::string{name}, "function");
    });
  }
  return {};
}

Result<int> run_list(const ListArguments& arguments) {
  if (arguments.patterns.size() > 1) return usage_error("list takes one PATTERN");
  const std::string pattern = arguments.patterns.empty() ? "" : arguments.patterns.front();
  EventListing listing{pattern};
  if (arguments.processes.empty()) {
    list_machine_events(listing, !pattern.empty());
  } else {
    TRY_VALUE(target, Target::find({.processes = arguments.processes}, nullptr));
    for (const Pid pid : target.named_processes()) {
      const auto listed = list_process_probes(listing, pid);
      if (listed) continue;
      const Error& why = listed.error();
      return why.with_context(fmt::format("reading the code of process {}", raw(pid)))
          .with_hint(why.is_denied() ? "run it with sudo, even for a process of your own"
                                     : "check that it is still running");
    }
  }
  TRY(write_all(STDOUT_FILENO, listing.text()));
  if (!listing.text().empty()) return 0;
  return Error{"nothing matches '" + pattern + "'"}.with_hint(
      arguments.processes.empty() ? "add -p PID for a process's functions and USDT probes"
                                  : "a stripped file names few of its functions");
}

}  // namespace

Command list_command() {
  const auto arguments = std::make_shared<ListArguments>();
  return {
      .name = "list",
      .usage = "[-p PID|NAME] [PATTERN]",
      .summary = "Show the events that -e takes on this machine",
      .description =
          "Prints the events, counters and tracepoints whose names hold PATTERN, in any case and "
          "with * for any text. With a PATTERN it also prints the kernel's functions, where there "
          "are kprobes.",
      .options = {{"-p,--pid", "PID|NAME", "This process's functions and USDT probes instead",
                   &arguments->processes}},
      .operands = &arguments->patterns,
      .examples = {{"sudo jvmbpf list sched:", "The scheduler's tracepoints"},
                   {"sudo jvmbpf list -p shop.Main 'libjvm*Safepoint'", "Functions of a JVM"}},
      .run = [arguments] { return run_list(*arguments); },
  };
}

}  // namespace jvmbpf
