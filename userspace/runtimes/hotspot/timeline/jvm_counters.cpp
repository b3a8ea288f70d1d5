#include "userspace/runtimes/hotspot/timeline/jvm_counters.h"

#include <algorithm>

#include "symbolizer/hotspot/perf_counters.h"
#include "symbolizer/hotspot/vm_bytes.h"
#include "userspace/profile/jvm_timeline.h"

namespace jvmbpf {

// On Linux, HotSpot's ticks are nanoseconds.
JvmCounters::JvmCounters(const VmStructs& vm, const Memory& memory, std::string_view collector)
    : memory_(memory) {
  const auto find = [&](const std::string& name) { return find_perf_counter(vm, memory, name); };
  const auto add_total = [&](const char* gauge, const std::vector<std::string>& names) {
    Total total{gauge, {}};
    for (const std::string& name : names) {
      const std::uint64_t address = find(name);
      if (address == 0) continue;
      total.addresses.push_back(address);
      begin_ = std::min(begin_, address);
      end_ = std::max(end_, address + 8);
    }
    totals_.push_back(std::move(total));
  };
  safepoints_ = find("sun.rt.safepoints");
  stopping_ = find("sun.rt.safepointSyncTime");
  compilations_ = find("sun.ci.totalCompiles");
  cause_ = find("sun.gc.cause");
  last_cause_ = find("sun.gc.lastCause");

  // Shenandoah's count whole cycles, and the third of CMS repeats its second.
  const int collectors = collector == "Shenandoah" ? 0 : collector == "CMS" ? 2 : 3;
  std::vector<std::string> counts, times;
  for (int i = 0; i < collectors; ++i) {
    const std::string prefix = "sun.gc.collector." + std::to_string(i);
    const std::uint64_t start = find(prefix + ".lastEntryTime");
    if (start == 0) continue;
    pause_times_.emplace_back(start, find(prefix + ".lastExitTime"));
    counts.push_back(prefix + ".invocations");
    times.push_back(prefix + ".time");
  }
  add_total(kGaugeGcPauses, counts);
  add_total(kGaugeGcTime, times);
  add_total(kGaugeSafepoints, {"sun.rt.safepoints"});
  add_total(kGaugeSafepointTime, {"sun.rt.safepointTime"});
  add_total(kGaugeCompilations, {"sun.ci.totalCompiles"});
  add_total(kGaugeCompileTime, {"java.ci.totalTime"});
  add_total(kGaugeClassesLoaded, {"java.cls.loadedClasses", "java.cls.sharedLoadedClasses"});
  add_total(kGaugeClassesUnloaded, {"java.cls.unloadedClasses", "java.cls.sharedUnloadedClasses"});
  add_total(kGaugeThreadsStarted, {"java.threads.started"});
}

std::optional<std::uint64_t> JvmCounters::value(std::uint64_t address) const {
  return address == 0 ? std::nullopt : memory_.get<std::uint64_t>(address);
}

LatestCollection JvmCounters::latest_collection() const {
  LatestCollection latest;
  if (cause_ == 0) return latest;
  for (const std::uint64_t address : {cause_, last_cause_}) {
    latest.cause = memory_.c_string(address, 81).value_or("");
    if (latest.cause != "No GC") break;
    latest.cause.clear();
  }
  for (const auto& [start, end] : pause_times_) {
    latest.pauses.emplace_back(value(start).value_or(0), value(end).value_or(0));
  }
  return latest;
}

void JvmCounters::refresh() {
  if (end_ == 0) return;
  const VmBytes bytes{memory_, begin_, end_ - begin_};
  if (!bytes) return;
  for (Total& total : totals_) {
    total.value = 0;
    for (const std::uint64_t address : total.addresses) total.value += bytes.at(address - begin_);
  }
}

std::vector<JvmCounters::Increase> JvmCounters::take_increases() {
  constexpr std::uint64_t kMostIncrease = std::uint64_t{1} << 50;
  refresh();
  std::vector<Increase> increases;
  for (Total& total : totals_) {
    const std::uint64_t increase = total.value - std::exchange(total.taken, total.value);
    if (increase != 0 && increase < kMostIncrease) increases.push_back({total.gauge, increase});
  }
  return increases;
}

}  // namespace jvmbpf
