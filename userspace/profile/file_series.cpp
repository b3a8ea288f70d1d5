#include "userspace/profile/file_series.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <tuple>

#include "userspace/profile/merge.h"

namespace jvmbpf {

bool is_outstanding(const Event& event) { return event.timing == Timing::kSnapshot; }

std::optional<Nanos> keep_one_outstanding_list(std::vector<SeriesFile> files, Nanos end,
                                               Profile& profile) {
  std::vector<bool> outstanding;
  for (const Event& event : profile.events) outstanding.push_back(is_outstanding(event));
  if (std::ranges::count(outstanding, true) == 0) return std::nullopt;

  std::ranges::sort(files, {}, &SeriesFile::end);
  const SeriesFile* chosen = nullptr;
  for (const SeriesFile& file : files) {
    if (file.whole && (!chosen || std::abs(file.end - end) <= std::abs(chosen->end - end))) {
      chosen = &file;
    }
  }
  absl::flat_hash_map<std::uint64_t, const SeriesFile*> last_file;  // By Process::key.
  for (const SeriesFile& file : files) {
    if (!file.whole || &file > chosen) continue;
    for (std::size_t id = file.first_process; id < file.end_process; ++id) {
      if (!profile.processes[id].ended_earlier) last_file[profile.processes[id].key] = &file;
    }
  }
  for (const SeriesFile& file : files) {
    for (std::size_t index = file.first_sample; index < file.end_sample; ++index) {
      Sample& sample = profile.samples[index];
      if (!outstanding[raw(sample.event)]) continue;
      const Process& process = profile.processes[raw(profile.threads[raw(sample.thread)].process)];
      if (last_file[process.key] != &file) sample.count = 0;
    }
  }
  std::size_t first = profile.samples.size();
  for (const SeriesFile& file : files) first = std::min(first, file.first_sample);
  const auto gone =
      std::ranges::remove(std::span{profile.samples}.subspan(first), 0U, &Sample::count);
  profile.samples.resize(profile.samples.size() - gone.size());
  return chosen ? std::optional{chosen->end} : std::nullopt;
}

void join_files(Profile& profile) {
  std::vector<Process> processes;
  std::vector<ProcessId> process_ids;
  absl::flat_hash_map<std::uint64_t, ProcessId> by_key;
  for (Process& process : profile.processes) {
    auto id = static_cast<ProcessId>(processes.size());
    if (process.key != 0) id = by_key.try_emplace(process.key, id).first->second;
    if (raw(id) == processes.size()) processes.emplace_back();
    process.ended_earlier = false;  // It now stands for the earlier files' too.
    processes[raw(id)] = std::move(process);
    process_ids.push_back(id);
  }
  profile.processes = std::move(processes);

  std::vector<Thread> threads;
  std::vector<ThreadId> thread_ids;
  absl::flat_hash_map<std::tuple<ProcessId, Pid, std::string>, ThreadId> by_name;
  for (Thread& thread : profile.threads) {
    thread.process = process_ids[raw(thread.process)];
    auto id = static_cast<ThreadId>(threads.size());
    if (profile.processes[raw(thread.process)].key != 0) {
      id = by_name.try_emplace({thread.process, thread.tid, thread.name}, id).first->second;
    }
    if (raw(id) == threads.size()) threads.push_back(std::move(thread));
    thread_ids.push_back(id);
  }
  profile.threads = std::move(threads);

  renumber_threads(profile, thread_ids);
  for (Gauge& gauge : profile.gauges) {
    if (gauge.process) gauge.process = process_ids[raw(*gauge.process)];
  }
  for (Span& span : profile.spans) span.process = process_ids[raw(span.process)];
  for (UnlistedSpans& each : profile.unlisted_spans) each.process = process_ids[raw(each.process)];
  absl::flat_hash_set<std::string> seen;
  std::erase_if(profile.notes, [&](const std::string& note) { return !seen.insert(note).second; });
}

}  // namespace jvmbpf
