// Why a JVM collects: who asks for it, and whether its heap or its metaspace is full.

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/units.h"
#include "userspace/findings/jvm_rule.h"

namespace jvmbpf {
namespace {

struct GcCauseRule {
  std::string_view name;
  std::string_view cause;  // How HotSpot's name for it starts.
  std::string_view predicate;
  std::string_view callers;  // A pattern for the frames that ask for it.
  std::string_view of_what;
  std::string_view advice;
};

// clang-format off
constexpr GcCauseRule kGcCauseRules[] = {
    {"system-gc", "System.gc()", "collects because System.gc() is called",
     R"(java\.lang\.(System|Runtime)\.gc)", "the time in it",
     "Remove the call, which -e wall shows, or run with -XX:+ExplicitGCInvokesConcurrent. If direct "
     "buffers make it, raise -XX:MaxDirectMemorySize."},
    {"humongous", "G1 Humongous", "collects to make room for humongous objects",
     R"((Type|Obj)ArrayKlass::allocate\w*|InstanceKlass::allocate_objArray|G1CollectedHeap::attempt_allocation_humongous)",
     "the JVM's time on new arrays",
     "Reuse or split arrays of half a G1 region and more, or raise -XX:G1HeapRegionSize."},
    {"metaspace", "Metadata GC", "collects because its metaspace has to grow",
     R"(java\.lang\.ClassLoader\.defineClass\d?)", "the time on defining classes",
     "Set -XX:MetaspaceSize above what it needs when it has started, and see that "
     "-XX:MaxMetaspaceSize leaves room."},
    {"gc-locker", "GCLocker", "collects late because native code holds arrays",
     R"(jni_(Get|Release)\w+Critical)", "the time on taking and releasing them",
     "Give that code smaller arrays or direct buffers. From JDK 22, G1 doesn't wait for it."},
};
// clang-format on

bool is_full_collection(const Span& pause) {
  return pause.name.ends_with(" Full") || pause.name.ends_with(" Degenerated");
}

// Before JDK 21 a pause that another follows closely has no cause, but its safepoint may tell.
// Empty if neither does.
std::string_view cause_of(const WatchedJvm& jvm, const Span& pause) {
  if (!pause.detail("cause").empty() || !is_full_collection(pause)) return pause.detail("cause");
  const std::vector<const Span*>& stops = jvm.activity.safepoints.listed;
  const auto next = std::ranges::upper_bound(stops, pause.start, {}, &Span::start);
  if (next == stops.begin() || next[-1]->start + next[-1]->duration < pause.start) return {};
  const std::string_view operation = next[-1]->name;
  const bool is_explicit = operation.ends_with("CollectFull") || operation.ends_with("SystemGC");
  return is_explicit ? "System.gc()" : operation;
}

// Otherwise a tool or the program may have asked for it.
bool is_for_lack_of_heap(std::string_view cause) {
  static const RE2 others{R"(^$|^(System\.gc|Heap|GC_Heap|Diagnostic|JvmtiEnv)|Metadata)"};
  return !RE2::PartialMatch({cause.data(), cause.size()}, others);
}

bool matters(const WatchedJvm& jvm, const SpanTotal& pauses, Nanos cost, double share) {
  constexpr Nanos kLongPause = 100 * kMillisecond;
  return pauses.count > 0 &&
         (pauses.longest->duration >= kLongPause ||
          (pauses.count >= 3 && ratio(cost / jvm.busy_threads, jvm.duration()) >= share));
}

}  // namespace

void find_gc_causes(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  for (const GcCauseRule& rule : kGcCauseRules) {
    SpanTotal caused, known;
    for (const Span* pause : jvm.activity.pauses.listed) {
      const std::string_view cause = cause_of(jvm, *pause);
      if (!cause.empty()) known.add(pause);
      if (cause.starts_with(rule.cause)) caused.add(pause);
    }
    const double share = ratio(caused.time, known.time);
    caused.add_unlisted(jvm.activity.pauses);
    // Such a pause can be short, and start a long concurrent cycle.
    const Nanos cost =
        std::max(jvm.cost_of_stops(caused.time), share_of(as_cost(jvm.split.gc), share));
    if (!matters(jvm, caused, cost, 0.01)) continue;
    Finding& found =
        findings.emplace_back(jvm.finding(std::string{rule.name}, rule.predicate, cost));
    found.evidence = caused.describe(jvm, "such pause");
    found.advice = rule.advice;
    found.explains = {"pauses", "gc"};
    found.is_one_per_process = true;
    caused.point_at(found);
    jvm.add_caller(found, rule.callers, rule.of_what);
  }
}

void find_full_collections(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  constexpr double kFullHeap = 0.85;
  SpanTotal all, forced;
  std::uint64_t left = 0;
  for (const Span* pause : jvm.activity.pauses.listed) {
    if (!is_full_collection(*pause)) continue;
    all.add(pause);
    if (is_for_lack_of_heap(cause_of(jvm, *pause))) forced.add(pause);
    if (pause->details.contains("heap_after")) left = pause->number("heap_after");
  }
  const std::uint64_t heap = jvm.setting("MaxHeapSize");
  const bool is_heap_full = ratio(left, heap) >= kFullHeap;
  const SpanTotal& full = is_heap_full ? all : forced;
  if (full.count == 0) return;
  // For the others it is a last resort.
  const bool is_usual =
      full.longest->name.starts_with("Serial") || full.longest->name.starts_with("Parallel");
  const Nanos cost = jvm.cost_of_stops(full.time);
  if (!is_heap_full && (is_usual ? full.count < 3 || ratio(full.time, jvm.duration()) < 0.05
                                 : !matters(jvm, full, cost, 0.01)))
    return;
  Finding& found = findings.emplace_back(
      is_heap_full
          ? jvm.finding("heap-full", "has nearly filled its heap", jvm.cost_of_collecting())
          : jvm.finding("full-gc", "stops to collect its whole heap", cost));
  found.evidence = full.describe(jvm, "full collection");
  if (left != 0 && heap != 0) {
    found.evidence +=
        fmt::format(" The last left {} of {} in use.", format_size(left), format_size(heap));
  }
  found.advice = is_heap_full ? "Raise -Xmx, or find what keeps the objects with -e live,holders."
                              : "Raise -Xmx, or allocate less: -e alloc shows what fills the heap.";
  found.explains = {"pauses", "gc", "humongous"};
  full.point_at(found);
  jvm.add_allocator(found);
}

// What a young collection leaves rises in any JVM, until the old objects are collected too. So this
// goes by the least that is left after that, in each quarter of the time.
void find_heap_growth(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  constexpr double kLeastGrowth = 0.10;
  constexpr int kMostMixedPauses = 10;  // G1 aims at 8 after a marking.
  if (jvm.duration() < 60 * kSecond) return;
  std::array<std::uint64_t, 4> least{};
  int pauses_left = 0;
  const Span* last = nullptr;
  for (const Span* pause : jvm.activity.pauses.listed) {
    if (is_full_collection(*pause)) pauses_left = 1;
    if (pause->name.starts_with("G1 Remark")) pauses_left = kMostMixedPauses;
    const std::uint64_t bytes = pause->number("heap_after");
    if (bytes == 0 || pauses_left == 0) continue;
    --pauses_left;
    std::uint64_t& floor = least.at(quarter_of(jvm.input.selection, pause->start));
    if (floor != 0 && bytes >= floor) continue;
    floor = bytes;
    last = pause;
  }
  const std::uint64_t heap = jvm.setting("MaxHeapSize");
  if (least[0] == 0 || std::ranges::adjacent_find(least, std::greater_equal{}) != least.end() ||
      ratio(least[3] - least[0], heap) < kLeastGrowth)
    return;
  Finding& found = findings.emplace_back(
      jvm.finding("heap-growth", "keeps more and more of its heap", jvm.cost_of_collecting()));
  found.evidence = fmt::format(
      "In the four quarters of {}, collections of old objects left {}, {}, {} and {} of {}.",
      format_duration(jvm.duration()), format_size(least[0]), format_size(least[1]),
      format_size(least[2]), format_size(least[3]), format_size(heap));
  found.advice = "-e live,holders shows what keeps the new objects, and who made them.";
  SpanTotal{.longest = last}.point_at(found);
}

void find_full_metaspace(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  const std::uint64_t used = jvm.peak("memory.metaspace"), most = jvm.setting("MaxMetaspaceSize");
  if (ratio(used, most) < 0.9) return;
  Finding& found =
      findings.emplace_back(jvm.finding("metaspace-full", "has nearly filled its metaspace", 0));
  found.share = std::min(ratio(used, most), 1.0);
  found.evidence = fmt::format("It has {} of {}, and at the limit throws OutOfMemoryError.",
                               format_size(used), format_size(most));
  found.advice = "Raise -XX:MaxMetaspaceSize, or look for class loaders that are kept.";
  found.cost = jvm.add_caller(found, R"(java\.lang\.ClassLoader\.defineClass\d?)",
                              "the time on defining classes");
}

}  // namespace jvmbpf
