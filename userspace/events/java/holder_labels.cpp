#include "userspace/events/java/holder_labels.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "base/clock.h"
#include "base/units.h"
#include "symbolizer/hotspot/memory/holder_search.h"
#include "userspace/events/java/agent_event.h"
#include "userspace/events/java/heap_pause.h"
#include "userspace/events/jvms.h"
#include "userspace/profile/holder_path.h"
#include "userspace/profile/pool_name.h"
#include "userspace/system/memory_limit.h"

namespace jvmbpf {
namespace {

// Empty for one that only links others.
std::string frame_of_class(const std::string& spelling, bool is_last) {
  std::string name = class_name_of_class(spelling);
  const bool is_array = name.ends_with("[]");
  if (!name.starts_with("java.") && !name.starts_with("jdk.") && !name.starts_with("sun."))
    return is_array && !is_last ? "" : name;
  name.erase(0, name.rfind('.') + 1);
  if (is_last) return name;
  if (name == "ThreadLocal$ThreadLocalMap") return "ThreadLocal";
  return is_array || name.find('$') != std::string::npos ? "" : name;
}

// A root and a few frames, with the insides of the JDK's collections left out.
Labels labels_of_holder(const HolderPath& path) {
  constexpr std::size_t kMostFrames = 6;
  std::vector<std::string> frames;
  for (const std::string& each : path.classes) {
    const bool is_last = &each == &path.classes.back();
    std::string frame = frame_of_class(each, is_last);
    if (frame.empty() || (!frames.empty() && frames.back() == frame)) continue;
    if (is_last || frames.size() + 2 < kMostFrames) {
      frames.push_back(std::move(frame));
    } else if (frames.size() + 2 == kMostFrames) {
      frames.emplace_back("...");
    }
  }
  const std::string type = class_name_of_class(path.root_class);
  std::string root = type.empty() ? "a class" : "class " + type;
  if (path.root == HolderPath::kStaticField) root = "static " + type + "." + path.root_name;
  if (path.root == HolderPath::kThread)
    root = "thread " + (path.root_name.empty() ? kUnnamedVirtualThread : pool_name(path.root_name));
  return {{kLabelHolder, root}, {kLabelHolderPath, absl::StrJoin(frames, kHolderPathSeparator)}};
}

}  // namespace

void add_labels(StagedSample& sample, Labels labels) {
  if (sample.labels) labels.insert(sample.labels->begin(), sample.labels->end());
  sample.labels = std::make_shared<Labels>(std::move(labels));
}

std::string find_and_label_holders(Pid pid, const SampledProcess* process,
                                   std::span<const PlacedSample> placed,
                                   std::optional<Nanos> longest_pause) {
  constexpr Nanos kLongestSearch = 60 * kSecond;
  constexpr std::uint64_t kMostBytes = std::uint64_t{2} << 30, kHandleTag = 3;
  HeapReaders* heap = process != nullptr && !is_ending(pid) ? jvm_of(*process)->heap() : nullptr;
  if (heap == nullptr)
    return fmt::format("holders are unknown in JVM {}, which has ended or can't be read", raw(pid));
  const bool needs_pause = needs_pause_for_holders(heap->objects.vm(), heap->objects.memory());
  if (needs_pause && !longest_pause) return std::string{kHoldersNeedPause};
  std::vector<SoughtObject> sought;
  std::uint64_t all = 0, reached = 0;
  for (const auto& [place, sample] : placed) {
    all += sample->weight;
    sought.push_back((place & channel::kBeginsRegion) != 0
                         ? SoughtObject{.region = place & UINT32_MAX}
                         : SoughtObject{place & ~kHandleTag});
  }
  const std::uint64_t most_bytes = spare_memory(2 * kMostBytes) / 2;
  HolderSearch search;
  const auto search_until = [&](Nanos deadline) {
    search = find_holders(heap->objects, sought, deadline, most_bytes);
  };
  std::string timing;
  if (needs_pause) {
    AgentLink* agent = jvm_of(*process)->agent_link();
    const HeapPause pause = agent != nullptr
                                ? with_heap_paused(pid, *agent, *longest_pause, search_until)
                                : HeapPause{};
    if (!pause.covered_work)
      search = {.shortfall = pause.length != 0 ? "the pause was too short for a search"
                                               : "its agent did not answer"};
    timing = pause.length != 0 ? "which was paused for " + format_duration(pause.length)
                               : "which was asked to pause";
  } else {
    const Nanos began = now();
    search_until(began + kLongestSearch);
    timing = "in " + format_duration(now() - began) + " and with no pause";
  }
  for (const auto& [index, path] : search.paths) {
    add_labels(*placed[index].sample, labels_of_holder(path));
    reached += placed[index].sample->weight;
  }
  return fmt::format("holders were found for {} of what is live in JVM {}, {}{}{}",
                     format_percent(reached, all), raw(pid), timing,
                     search.shortfall.empty() ? "" : ": ", search.shortfall);
}

}  // namespace jvmbpf
