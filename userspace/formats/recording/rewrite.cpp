#include "userspace/formats/recording/rewrite.h"

#include <map>
#include <tuple>

#include "userspace/profile/merge.h"
#include "userspace/profile/ranges.h"

namespace jvmbpf {
namespace {

// Keeps the first of the items with each key, and gives every item's new index.
template <typename Id, typename Item, typename KeyOf>
std::vector<Id> keep_first_of_each(std::vector<Item>& items, const KeyOf& key_of) {
  std::map<decltype(key_of(items.front())), std::uint32_t> index_of;
  std::vector<Id> indices;
  for (Item& item : std::exchange(items, {})) {
    const auto [entry, is_new] = index_of.try_emplace(key_of(item), items.size());
    if (is_new) items.push_back(std::move(item));
    indices.push_back(Id{entry->second});
  }
  return indices;
}

}  // namespace

void join_repeats(Profile& profile) {
  const auto processes =
      keep_first_of_each<ProcessId>(profile.processes, [](const Process& process) {
        return std::tuple{process.pid, process.name, process.cgroup, process.notes};
      });
  const auto renumber = [&](ProcessId& id) { id = processes[raw(id)]; };
  for (Thread& thread : profile.threads) renumber(thread.process);
  renumber_threads(profile, keep_first_of_each<ThreadId>(profile.threads, [](const Thread& thread) {
                     return std::tuple{thread.process, thread.tid, thread.name};
                   }));
  for (Gauge& gauge : profile.gauges) {
    if (gauge.process) renumber(*gauge.process);
  }
  for (Span& span : profile.spans) renumber(span.process);
  keep_first_of_each<std::uint32_t>(profile.notes, [](const std::string& note) { return note; });
}

// Added in order, everything gets the id that it has in the profile.
Result<void> write_as_recording(const Profile& profile, RecordingWriter::Output output) {
  TRY_VALUE(writer, RecordingWriter::create(profile.info, profile.frames, std::move(output)));
  for (const Event& event : profile.events) writer.add_event(event);
  for (const Process& process : profile.processes) writer.add_process(process);
  for (const Thread& thread : profile.threads) writer.add_thread(thread);
  for (const Sample& sample : profile.samples) {
    std::vector<NewWaker> wakers;
    for (const Waker& waker : profile.wakers_of(sample)) {
      wakers.push_back(
          {waker.kind, waker.time, waker.share, waker.thread, profile.frames_of(waker.stack)});
    }
    writer.add_sample({.event = sample.event,
                       .thread = sample.thread,
                       .time = sample.time,
                       .weight = sample.weight,
                       .cpu = sample.cpu,
                       .state = sample.state,
                       .cut_reason = profile.cut_reasons[sample.cut],
                       .frames = profile.frames_of(sample.stack),
                       .duration = sample.duration,
                       .is_spread = sample.is_spread,
                       .wakers = wakers,
                       .labels = &profile.labels[raw(sample.labels)],
                       .seen_after = sample.seen_at() - sample.time});
  }
  // The writer splits only samples into chunks by itself.
  std::size_t added = 0;
  const auto end_full_chunk = [&] {
    return ++added % 2048 == 0 ? writer.flush(profile.duration) : Result<void>{};
  };
  for (const Gauge& gauge : profile.gauges) {
    writer.add_gauge(gauge);
    TRY(end_full_chunk());
  }
  for (const Span& span : profile.spans) {
    writer.add_span(span);
    TRY(end_full_chunk());
  }
  if (recorded_time(profile) < profile.duration) {
    const std::vector<TimeRange> parts = recorded_parts(profile);
    if (parts.empty()) writer.add_part(0, 0);  // No part would mean all of the time.
    for (const TimeRange& part : parts) {
      writer.add_part(part.from, part.to);
      TRY(end_full_chunk());
    }
  }
  for (const auto& [cause, count] : profile.lost) writer.add_lost(cause, count);
  for (const std::string& note : profile.notes) writer.add_note(note);
  for (const std::string& warning : profile.warnings) writer.add_note(warning);
  writer.set_cost(profile.cost);
  if (is_whole_run(profile, {0, profile.duration})) writer.set_whole_run();
  return writer.finish(profile.duration);
}

}  // namespace jvmbpf
