#include "userspace/profile/compact.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/numbering.h"
#include "userspace/profile/pool_name.h"
#include "userspace/profile/request_span.h"
#include "userspace/profile/time_sum.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kSamplesPerGauge = 4;
constexpr std::size_t kSamplesPerSpan = 10;
constexpr std::size_t kSamplesPerKeptSpanOfAKind = 200;

void join_equal_stacks(Profile& profile) {
  absl::flat_hash_map<std::pair<StackId, FrameId>, StackId> known;
  std::vector<StackId> ids(profile.stacks.size());
  std::size_t kept = 1;
  for (std::size_t id = 1; id < ids.size(); ++id) {
    const StackNode node{ids[raw(profile.stacks[id].parent)], profile.stacks[id].frame};
    const auto [entry, added] =
        known.try_emplace({node.parent, node.frame}, static_cast<StackId>(kept));
    if (added) profile.stacks[kept++] = node;
    ids[id] = entry->second;
  }
  profile.stacks.resize(kept);
  for (Sample& sample : profile.samples) sample.stack = ids[raw(sample.stack)];
  for (Waker& waker : profile.wakers) waker.stack = ids[raw(waker.stack)];
}

void join_equal_labels(Profile& profile) {
  Numbering<Labels> known;
  std::vector<LabelsId> ids;
  ids.reserve(profile.labels.size());
  for (const Labels& labels : profile.labels) ids.push_back(LabelsId{known(labels)});
  profile.labels = known.values();
  for (Sample& sample : profile.samples) sample.labels = ids[raw(sample.labels)];
}

// They are true of single waits.
void drop_wakers(Profile& profile) {
  for (Sample& sample : profile.samples) sample.wakers = {};
  profile.wakers.resize(1);
}

// A server starts one for each request. The first of each pool stands for the rest.
void join_virtual_threads(Profile& profile) {
  absl::flat_hash_map<std::pair<ProcessId, std::string>, ThreadId> pools;
  std::vector<ThreadId> ids;
  for (Thread& thread : std::exchange(profile.threads, {})) {
    auto id = static_cast<ThreadId>(profile.threads.size());
    if (thread.virtual_id != 0) {
      thread.name = pool_name(thread.name);
      id = pools.try_emplace({thread.process, thread.name}, id).first->second;
    }
    if (raw(id) == profile.threads.size()) profile.threads.push_back(std::move(thread));
    ids.push_back(id);
  }
  renumber_threads(profile, ids);
}

// Adds each item to an earlier one with its key, unless `add` refuses.
template <typename Item, typename KeyOf, typename Add>
void sum_alike(std::vector<Item>& items, const KeyOf& key_of, const Add& add) {
  absl::flat_hash_map<decltype(key_of(items.front())), std::size_t> places;
  std::size_t kept = 0;
  for (Item& item : items) {
    const auto [place, is_new] = places.try_emplace(key_of(item), kept);
    if (!is_new && add(items[place->second], item)) continue;
    place->second = kept;
    std::swap(items[kept++], item);
  }
  items.resize(kept);
}

void sum_samples(Profile& profile, bool keep_cpus) {
  const auto key_of = [&](const Sample& s) {
    // Only weights of a like size, or `diff` could no longer tell how noisy a sum is.
    const auto size = static_cast<std::uint8_t>(std::bit_width(s.weight / std::max(s.count, 1U)));
    const auto cpu = keep_cpus ? s.cpu : std::uint16_t{0};
    return std::tuple{s.time / profile.time_resolution,
                      s.stack,
                      s.thread,
                      s.labels,
                      s.event,
                      s.cut,
                      cpu,
                      s.state,
                      size};
  };
  sum_alike(profile.samples, key_of, [](Sample& sum, const Sample& more) {
    if (sum.count > std::numeric_limits<std::uint32_t>::max() - more.count) return false;
    const Nanos end = std::max(sum.end(), more.end());
    sum.time = std::min(sum.time, more.time);
    sum.duration = end - sum.time;
    sum.weight += more.weight;
    sum.count += more.count;
    sum.is_spread = true;
    return true;
  });
}

// Of a level, the highest reading stays.
void sum_gauges(Profile& profile) {
  const auto key_of = [&](const Gauge& gauge) {
    return std::tuple{(gauge.time - 1) / profile.time_resolution, gauge.name, gauge.process};
  };
  sum_alike(profile.gauges, key_of, [](Gauge& sum, const Gauge& more) {
    if (sum.adds_up()) {
      sum.value = std::clamp<Nanos>(sum.value, 0, kMostTime);
      add_time(sum.value, more.value);
    } else {
      sum.value = std::max(sum.value, more.value);
    }
    sum.time = std::max(sum.time, more.time);
    return true;
  });
}

void keep_longest_spans(Profile& profile, std::size_t of_each_kind) {
  std::ranges::stable_sort(profile.spans, std::greater{}, &Span::duration);
  Counts seen;
  std::set<ProcessId> with_settings;
  std::erase_if(profile.spans, [&](const Span& span) {
    if (span.kind == kSpanJvmSettings) return !with_settings.insert(span.process).second;
    if (++seen[span.kind] <= of_each_kind) return false;
    profile.unlisted_spans.push_back(
        {span.kind, span.process, 1, std::max<Nanos>(span.duration, 0)});
    return true;
  });
  sum_alike(
      profile.unlisted_spans,
      [](const UnlistedSpans& each) {
        return std::pair{each.kind, each.process};
      },
      [](UnlistedSpans& sum, const UnlistedSpans& more) {
        sum.count += more.count;
        add_time(sum.time, more.time);
        return true;
      });
  std::ranges::stable_sort(profile.spans, {}, &Span::start);
}

}  // namespace

std::size_t memory_of(const Profile& profile) {
  constexpr std::size_t kTextAndDetails = 400;
  return profile.samples.size() * sizeof(Sample) + profile.stacks.size() * sizeof(StackNode) +
         profile.wakers.size() * sizeof(Waker) + profile.threads.size() * sizeof(Thread) +
         profile.gauges.size() * sizeof(Gauge) +
         (profile.spans.size() + profile.processes.size() + profile.labels.size()) *
             kTextAndDetails;
}

void compact(Profile& profile, const Compaction& compaction) {
  join_equal_stacks(profile);
  join_equal_labels(profile);
  const std::size_t most = compaction.most_samples;
  const auto has_more_than = [&](std::size_t samples) {
    return profile.samples.size() > samples || profile.gauges.size() > samples / kSamplesPerGauge;
  };
  if (profile.time_resolution == 0) {
    if (!has_more_than(most) && profile.spans.size() <= most / kSamplesPerSpan) return;
    profile.time_resolution = kSecond;
  }
  drop_wakers(profile);
  join_virtual_threads(profile);
  if (!compaction.keep_traces) {
    for (Labels& labels : profile.labels) labels.erase(kLabelTrace);
    join_equal_labels(profile);
  }
  keep_longest_spans(profile, std::max<std::size_t>(most / kSamplesPerKeptSpanOfAKind, 1));
  for (;; profile.time_resolution *= 2) {
    sum_samples(profile, compaction.keep_cpus);
    sum_gauges(profile);
    if (!has_more_than(most / 2) || profile.time_resolution > profile.duration) return;
  }
}

}  // namespace jvmbpf
