// Safepoints that are not for collecting.

#include <re2/re2.h>

#include "base/units.h"
#include "userspace/findings/jvm_rule.h"

namespace jvmbpf {
namespace {

struct OperationRule {
  const char* name;
  const char* operations;  // Patterns, as `callers` is.
  const char* predicate;
  const char* callers;
  const char* advice;
};

// clang-format off
constexpr OperationRule kOperationRules[] = {
    {"thread-dumps", "ThreadDump|PrintThreads|FindDeadlocks|Get(All|ThreadList)StackTraces",
     "is stopped for thread dumps",
     R"(java\.lang\.Thread\.dumpThreads|sun\.management\.ThreadImpl\.(dumpThreads0|getThreadInfo1|find\w+Threads0))",
     "Have the monitoring or the profiler that asks for them do so less often."},
    {"heap-dumps", "HeapDumper|GC_HeapInspection|HeapWalkOperation|HeapIterateOperation",
     "is stopped for heap dumps or histograms",
     R"(.+\.(HotSpotDiagnostic\.dumpHeap0|DiagnosticCommandImpl\.executeDiagnosticCommand))",
     "See what runs jmap or jcmd, or records JFR's object counts. -e live needs no such stop."},
    {"biased-locking", "(Bulk)?RevokeBias", "is stopped to revoke biased locks",
     "BiasedLocking::revoke\\w*", "Run with -XX:-UseBiasedLocking, the default from JDK 15."},
    {"redefinition", "RedefineClasses", "is stopped to redefine classes",
     R"(sun\.instrument\.InstrumentationImpl\.re(define|transform)Classes0)",
     "See which agent does it, and have it change classes when they are loaded."},
    {"deoptimization", "Deoptimize\\w*", "is stopped to throw compiled code away",
     R"(java\.lang\.invoke\.MethodHandleNatives\.setCallSiteTarget\w+|java\.lang\.ClassLoader\.defineClass\d?)",
     "Look for a call site that is relinked, or classes that are generated, all the time."},
};
// clang-format on

}  // namespace

void find_vm_operations(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  constexpr double kShare = 0.02;
  constexpr Nanos kLongOperation = 200 * kMillisecond;
  std::map<std::string_view, std::vector<const Span*>> by_name;
  for (const Span* stop : jvm.activity.safepoints.listed) by_name[stop->name].push_back(stop);
  for (const OperationRule& rule : kOperationRules) {
    const RE2 operations{rule.operations};
    SpanTotal stops;
    for (const auto& [name, spans] : by_name) {
      if (!RE2::FullMatch({name.data(), name.size()}, operations)) continue;
      for (const Span* stop : spans) stops.add(stop);
    }
    stops.add_unlisted(jvm.activity.safepoints, unlisted_time(jvm.activity.pauses));
    if (stops.count == 0 || (stops.longest->duration < kLongOperation &&
                             (stops.count < 3 || ratio(stops.time, jvm.duration()) < kShare)))
      continue;
    Finding& found = findings.emplace_back(
        jvm.finding(rule.name, rule.predicate, jvm.cost_of_stops(stops.time)));
    found.evidence = stops.describe(jvm, "such safepoint");
    found.advice = rule.advice;
    found.explains = {"pauses"};
    found.is_one_per_process = true;
    stops.point_at(found);
    jvm.add_caller(found, rule.callers, "the time on asking for them");
  }
}

}  // namespace jvmbpf
