// Settings that don't fit the JVM's container, or a production machine.

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/jvm_rule.h"
#include "userspace/profile/jvm_timeline.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kGigabyte = std::uint64_t{1} << 30;

struct FlagRule {
  const char* family;  // The last flag that matches this is the one that counts.
  const char* bad;
  const char* effect;
};

// clang-format off
constexpr FlagRule kFlagRules[] = {
    {"-X(comp|mixed|int)", "-Xcomp", "It compiles each method before it has a profile of it."},
    {"-XX:TieredStopAtLevel=.*", ".*=[123]", "It turns off C2, which makes the fastest code."},
    {"-XX:.UseTLAB", "-XX:-.*", "It makes all threads allocate from one shared pointer."},
    {"-Xcheck:jni|-XX:.CheckJNICalls", "-Xcheck:jni|-XX:\\+.*", "It slows each call of native code."},
    {"-Xverify.*|-XX:.BytecodeVerificationRemote", "-Xverify:none|-XX:-.*",
     "With it, a bad class file can crash the JVM."},
    {"-agentlib:jdwp.*|-Xrunjdwp.*", ".*",
     "It slows exceptions, and lets whoever reaches the debugger's port run code."},
};
// clang-format on

// Empty if there is none.
std::string_view last_flag(const WatchedJvm& jvm, const char* pattern) {
  if (!jvm.process.jvm) return {};
  const RE2 expression{pattern};
  const std::vector<std::string>& flags = jvm.process.jvm->flags;
  const auto found = std::find_if(flags.rbegin(), flags.rend(), [&](const std::string& flag) {
    return RE2::FullMatch(flag, expression);
  });
  return found == flags.rend() ? std::string_view{} : *found;
}

void add_setting(const WatchedJvm& jvm, std::vector<Finding>& findings, std::string rule,
                 std::string_view predicate, Nanos cost, std::string evidence,
                 std::string_view advice) {
  Finding& found = findings.emplace_back(jvm.finding(std::move(rule), predicate, cost));
  found.evidence = std::move(evidence);
  found.advice = advice;
  const Span* longest = jvm.activity.pauses.longest();
  if (cost == 0 || longest == nullptr) return;
  found.evidence +=
      fmt::format(" GC pauses took {} in {}.", format_duration(jvm.activity.pauses.time),
                  format_duration(jvm.duration()));
  SpanTotal{.longest = longest}.point_at(found);
}

bool pauses_much(const WatchedJvm& jvm) {
  return jvm.duration() >= kSecond && ratio(jvm.activity.pauses.time, jvm.duration()) >= 0.05;
}

}  // namespace

void find_misfit_heap(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  const std::uint64_t heap = jvm.setting("MaxHeapSize"), limit = jvm.peak("memory.cgroup_limit");
  const std::string sizes = fmt::format("The heap may grow to {}, and the cgroup's limit is {}.",
                                        format_size(heap), format_size(limit));
  if (ratio(heap, limit) > 0.9) {
    add_setting(jvm, findings, "container-heap", "has a heap that is too large for its container",
                0, sizes + " The kernel will kill the JVM before it throws OutOfMemoryError.",
                "Leave room for the rest, as with -XX:MaxRAMPercentage=75 in place of -Xmx.");
    findings.back().share = 1;
  } else if (heap != 0 && limit != 0 && ratio(heap, limit) <= 0.3 && pauses_much(jvm) &&
             last_flag(jvm, "-Xmx.*|-XX:(MaxHeapSize|MaxRAM).*").empty()) {
    add_setting(jvm, findings, "container-heap",
                "has only the default quarter of its container's memory",
                jvm.cost_of_stops(jvm.activity.pauses.time), sizes,
                "Give it more, as with -XX:MaxRAMPercentage=75.");
  }
  const bool has_wide_references = jvm.activity.settings != nullptr && jvm.collector() != "Z" &&
                                   jvm.activity.settings->detail("UseCompressedOops") == "false";
  if (has_wide_references && heap != 0 && heap < 40 * kGigabyte) {
    add_setting(jvm, findings, "compressed-oops", "runs without compressed references", 0,
                fmt::format("Each takes 8 bytes and not 4, in a heap of {}.", format_size(heap)),
                heap > 31 * kGigabyte ? "-Xmx31g has them, and often holds more objects."
                                      : "Remove -XX:-UseCompressedOops.");
  }
}

void find_misfit_collector(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  const std::uint64_t cpus = jvm.setting(kDetailUsableCpus);
  if (cpus == 0) return;
  const bool is_serial = jvm.collector() == "Serial";
  const std::uint64_t threads = is_serial ? 1 : jvm.setting("ParallelGCThreads");
  const Nanos cost = jvm.cost_of_stops(jvm.activity.pauses.time);
  const std::string counts =
      fmt::format("Its {} collector has {}, and it may use {}.", jvm.collector(),
                  counted(threads, "thread"), counted(cpus, "CPU"));
  if (threads / 2 >= cpus && threads - cpus >= 2) {
    add_setting(jvm, findings, "container-cpus", "has more GC threads than it has CPUs", cost,
                counts,
                fmt::format("Run it with -XX:ActiveProcessorCount={}, which sizes its other pools "
                            "too, and without -XX:ParallelGCThreads.",
                            cpus));
    return;
  }
  // The JVM picks it by itself where it sees one CPU or under 1,792 MB.
  const bool is_by_default = is_serial && last_flag(jvm, R"(-XX:\+UseSerialGC)").empty();
  if (threads == 1 && cpus >= (is_by_default ? 2 : 4) && pauses_much(jvm)) {
    add_setting(jvm, findings, "serial-gc", "collects on one thread", cost, counts,
                is_serial ? "Run it with -XX:+UseG1GC or -XX:+UseParallelGC."
                          : "Remove -XX:ParallelGCThreads or -XX:ActiveProcessorCount.");
  }
}

void find_risky_flags(const WatchedJvm& jvm, std::vector<Finding>& findings) {
  const auto add = [&](std::string_view flag, const char* effect, const char* advice) {
    add_setting(jvm, findings, "jvm-flag", fmt::format("runs with {}", flag), 0, effect, advice);
  };
  for (const FlagRule& rule : kFlagRules) {
    const std::string_view flag = last_flag(jvm, rule.family);
    if (!flag.empty() && RE2::FullMatch({flag.data(), flag.size()}, rule.bad))
      add(flag, rule.effect, "Remove it in production.");
  }
  const std::string_view open =
      last_flag(jvm, R"(-Dcom\.sun\.management\.jmxremote\.authenticate=.*)");
  if (open.ends_with("=false") &&
      !last_flag(jvm, R"(-Dcom\.sun\.management\.jmxremote\.port=.*)").empty() &&
      last_flag(jvm, R"(-Dcom\.sun\.management\.jmxremote\.host=(127\..*|localhost|::1))")
          .empty()) {
    add(open, "Whoever reaches its JMX port can run code in it.",
        "Turn authentication on, or set com.sun.management.jmxremote.host to 127.0.0.1.");
  }
}

}  // namespace jvmbpf
