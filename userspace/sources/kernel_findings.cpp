#include "userspace/sources/kernel_findings.h"

#include "base/file.h"
#include "userspace/sources/sampler_choice.h"
#include "userspace/system/cpu_events.h"
#include "userspace/system/kernel_names.h"
#include "userspace/system/kernel_support.h"
#include "userspace/system/perf_event.h"

namespace jvmbpf {
namespace {

KernelFinding try_loading_sampler() {
  const auto sampler = load_best_sampler({.period = kSecond,
                                          .target = TARGET_ALL,
                                          .pid_namespace = nested_pid_namespace().value_or(0),
                                          .max_depth = MAX_FRAMES,
                                          .ring_bytes = 1 << 20},
                                         {.tick_event = EventId{}});
  if (!sampler) return {KernelFinding::kBlocksRecording, sampler.error().text()};
  const std::vector<std::string> notes = (*sampler)->notes();
  if (!notes.empty()) return {KernelFinding::kLimits, notes.front()};
  return {KernelFinding::kFine, "the kernel accepts the sampler, and walks stacks in BPF"};
}

Result<void> try_cpu_clock() {
  perf_event_attr attributes = cpu_clock(kSecond);
  attributes.disabled = 1;
  TRY_VALUE(cpus, online_cpus());
  for (const int cpu : cpus) TRY(open_cpu_event(attributes, cpu));
  return {};
}

// To those who may not see them, every address in /proc/kallsyms is 0.
bool kernel_symbols_are_visible() {
  constexpr std::size_t kEnough = 1 << 16;  // Per-CPU symbols come first, and may really be 0.
  const auto file = open_read_only("/proc/kallsyms");
  std::string piece(4096, '\0');
  for (std::size_t seen = 0; file && seen < kEnough;) {
    const ssize_t size = ::read(file->get(), piece.data(), piece.size());
    if (size <= 0) break;
    if (std::string_view{piece}.substr(0, size).find("\nffff") != std::string::npos) return true;
    seen += size;
  }
  return false;
}

}  // namespace

std::vector<KernelFinding> examine_kernel() {
  std::vector<KernelFinding> findings;
  const auto require = [&](const Result<void>& check, std::string fine) {
    findings.push_back(check
                           ? KernelFinding{KernelFinding::kFine, std::move(fine)}
                           : KernelFinding{KernelFinding::kBlocksRecording, check.error().text()});
    return static_cast<bool>(check);
  };
  bool can_load =
      require(check_bpf_ring(), kernel_name(running_kernel_version()) + " is recent enough");
  can_load &= require(check_btf(), "the kernel describes its types (BTF)");
  if (!require(check_privileges(), "this user may load BPF programs")) return findings;
  can_load &= require(check_lockdown(), "no lockdown keeps BPF from reading the kernel");
  if (can_load) findings.push_back(try_loading_sampler());
  require(try_cpu_clock(), "every CPU's clock can be sampled");

  if (open_kernel_names() || kernel_symbols_are_visible()) {
    findings.push_back({KernelFinding::kFine, "kernel frames can be named"});
  } else {
    findings.push_back({KernelFinding::kLimits,
                        "kernel frames will have no names: /proc/kallsyms hides addresses; that "
                        "takes CAP_SYSLOG, and kernel.kptr_restrict below 2"});
  }
  if (nested_pid_namespace()) {
    findings.push_back({KernelFinding::kLimits,
                        "only the processes of this PID namespace are seen; for the whole machine, "
                        "start the container with --pid=host, or the pod with hostPID"});
  }
  return findings;
}

}  // namespace jvmbpf
