#include <cerrno>
#include <map>
#include <memory>

#include "userspace/cli/commands.h"
#include "userspace/formats/output.h"
#include "userspace/runtimes/hotspot/examination.h"
#include "userspace/sources/kernel_findings.h"
#include "userspace/system/kernel_support.h"
#include "userspace/system/procfs.h"
#include "userspace/target/process_lookup.h"
#include "userspace/views/layout.h"

namespace jvmbpf {
namespace {

// True if recording can work.
bool write_kernel_findings(Output& out) {
  bool can_record = true;
  out.write("This machine\n");
  for (const KernelFinding& finding : examine_kernel()) {
    const bool fails = finding.verdict == KernelFinding::kBlocksRecording;
    const bool is_fine = finding.verdict == KernelFinding::kFine;
    out.write(wrap(fails ? "  FAIL  " : is_fine ? "  ok    " : "  note  ", finding.text));
    can_record &= !fails;
  }
  return can_record;
}

// What `record -p` falls back on.
std::string mode_without_bpf(const JvmFacts& jvm) {
  if (!plan_java_profiling(jvm, {.mode = JavaMode::kAgct}).use_agent) {
    return "none: without BPF it needs the agent, and does not accept one; start it with "
           "-agentpath (see `jvmbpf agent --help`), or use sudo";
  }
  return "timers: without BPF, `record -p` samples it by its agent's CPU timers, with no kernel "
         "frames";
}

void write_jvm_findings(Output& out, Pid pid, const JvmExamination& jvm) {
  const JvmDescription& description = jvm.description;
  const JavaPlan plan = plan_java_profiling(jvm.facts, {});
  const auto row = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) out.write(wrap(fmt::format("  {:<10}", label), text));
  };
  out.write("\n" + wrap(fmt::format("JVM {}  ", raw(pid)), description.main));
  if (!description.version.empty())
    row("version", description.version + ", " + description.vm_name);
  if (!check_kernel_support()) return row("mode", mode_without_bpf(jvm.facts));
  row("mode", fmt::format("{}: {}", to_string(plan.mode), plan.reason));
  row("layout", jvm.layout_problem);
  if (jvm.facts.layout_known) {
    row("inlining", jvm.has_full_record ? "from the JVM's record: DebugNonSafepoints is on"
                                        : "from the checks in its compiled code");
  }
  row("warning", plan.warning);
}

void write_every_jvm(Output& out) {
  int jvms = 0;
  int unreadable = 0;
  for (const Pid pid : all_pids()) {
    const auto jvm = examine_jvm(pid);
    const int problem = jvm ? 0 : jvm.error().code();
    if (jvm && *jvm) write_jvm_findings(out, pid, **jvm);
    if (problem == EAGAIN) out.print("\nJVM {}  is starting or ending\n", raw(pid));
    jvms += (jvm && *jvm) || problem == EAGAIN ? 1 : 0;
    unreadable += !jvm && jvm.error().is_denied() ? 1 : 0;
  }
  if (jvms == 0) out.write("\nNo JVM was found.\n");
  if (unreadable > 0) {
    out.print("\n{} processes could not be read: that takes root, with CAP_SYS_PTRACE.\n",
              unreadable);
  }
}

Result<JvmExamination> examine_named_jvm(Pid pid) {
  auto jvm = examine_jvm(pid);
  if (!jvm && jvm.error().code() == ENOENT) {
    return Error{fmt::format("there is no process {}", raw(pid))};
  }
  if (!jvm) {
    return jvm.error().with_hint(jvm.error().code() == EAGAIN
                                     ? "try again in a moment"
                                     : "run it as root, with CAP_SYS_PTRACE");
  }
  if (!*jvm) {
    return Error{fmt::format("process {} is not a JVM", raw(pid))}.with_hint(
        "it is profiled as native code; `jvmbpf doctor` lists the JVMs");
  }
  return **std::move(jvm);
}

// A name may also fit processes that are no JVMs, such as the script that started one.
Result<std::map<Pid, JvmExamination>> examine_jvms_called(const std::string& name) {
  TRY_VALUE(pids, processes_called(name));
  std::map<Pid, JvmExamination> jvms;
  std::optional<Error> failure;
  for (const Pid pid : pids) {
    if (auto jvm = examine_named_jvm(pid)) {
      jvms.emplace(pid, *std::move(jvm));
    } else {
      failure = jvm.error();
    }
  }
  if (jvms.empty() && failure) return *failure;
  return jvms;
}

Result<int> run_doctor(const std::string& name) {
  std::map<Pid, JvmExamination> named;
  if (!name.empty()) {
    TRY_VALUE(jvms, examine_jvms_called(name));
    named = std::move(jvms);
  }
  bool can_record = false;
  TRY(write_to_path("-", [&](Output& out) -> Result<void> {
    can_record = write_kernel_findings(out);
    for (const auto& [pid, jvm] : named) write_jvm_findings(out, pid, jvm);
    if (name.empty()) write_every_jvm(out);
    return {};
  }));
  return can_record ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  auto pid = std::make_shared<std::string>();
  return {.name = "doctor",
          .usage = "[-p PID|NAME]",
          .summary = "Say what this kernel allows, and how each JVM would be profiled",
          .description =
              "It reads each JVM, and neither signals nor changes any. The status is 1 if this "
              "machine can't record.",
          .options = {{"-p,--pid", "PID|NAME", "Only this JVM, or those of this name.", pid.get()}},
          .examples = {{"sudo jvmbpf doctor", "Check this machine and all of its JVMs."}},
          .run = [pid] { return run_doctor(*pid); }};
}

}  // namespace jvmbpf
