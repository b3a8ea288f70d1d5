// The JVM's own threads take much of its CPU time.

#include "userspace/report/findings/inquiry.h"
#include "userspace/report/thread_role.h"

namespace jvmbpf {

void find_busy_collector(const Inquiry& inquiry, std::vector<Finding>& findings) {
  constexpr double kShare = 0.15;
  for (const Suspect& suspect : inquiry.suspects) {
    const std::uint64_t collecting = suspect.statistics.split.gc;
    if (!suspect.spends(collecting, kShare)) continue;
    Finding& found = findings.emplace_back(suspect.finding("gc", "Garbage collection", collecting));
    found.evidence += " went to the collector's threads.";
    found.advice = "Allocate less, or give the heap more room (-Xmx) if it is nearly full.";
    found.thread_pattern = std::string{kGcThreadPattern} + "|^VM Thread$";
  }
}

void find_busy_compiler(const Inquiry& inquiry, std::vector<Finding>& findings) {
  constexpr double kShare = 0.20;
  for (const Suspect& suspect : inquiry.suspects) {
    const std::uint64_t compiling = suspect.statistics.split.compiler;
    if (!suspect.spends(compiling, kShare)) continue;
    Finding& found =
        findings.emplace_back(suspect.finding("compiler", "The JIT compiler", compiling));
    found.evidence += " went to compiler threads.";
    found.advice =
        "This is normal while a JVM warms up. If it lasts, look for classes that are generated all "
        "the time, or a full code cache (-XX:ReservedCodeCacheSize).";
    found.thread_pattern = kCompilerThreadPattern;
  }
}

}  // namespace jvmbpf
