// The JVM's own threads take much of its CPU time.

#include "userspace/findings/jvm_rule.h"
#include "userspace/query/thread_role.h"

namespace jvmbpf {

void find_busy_collector(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kShare = 0.15;
  std::optional<WatchedJvms> jvms;
  for (const SelectedProcess& selected : input.processes) {
    const std::uint64_t collecting = selected.statistics.split.gc;
    if (!selected.spends(collecting, kShare)) continue;
    Finding& found =
        findings.emplace_back(selected.finding("gc", "Garbage collection", collecting));
    found.evidence += " went to the collector's threads.";
    if (!jvms) jvms.emplace(input);
    if (const WatchedJvm* jvm = jvms->find(selected.statistics.process)) jvm->add_allocator(found);
    found.advice = "Allocate less, or give the heap more room (-Xmx) if it is nearly full.";
    found.thread_pattern = std::string{kGcThreadPattern} + "|^VM Thread$";
  }
}

void find_busy_compiler(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kShare = 0.20;
  for (const SelectedProcess& selected : input.processes) {
    const std::uint64_t compiling = selected.statistics.split.compiler;
    if (!selected.spends(compiling, kShare)) continue;
    Finding& found =
        findings.emplace_back(selected.finding("compiler", "The JIT compiler", compiling));
    found.evidence += " went to compiler threads.";
    found.advice =
        "This is normal while a JVM warms up. If it lasts, look for classes that are generated all "
        "the time, or a full code cache (-XX:ReservedCodeCacheSize).";
    found.thread_pattern = kCompilerThreadPattern;
  }
}

}  // namespace jvmbpf
