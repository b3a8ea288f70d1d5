#include "userspace/resolver/sampled_processes.h"

#include <algorithm>
#include <iterator>

#include "base/clock.h"
#include "base/thread_work.h"

namespace jvmbpf {
namespace {

constexpr Nanos kLongestRecordDelay = 2 * kSecond;
constexpr Nanos kKeepQuietThreads = 60 * kSecond;

}  // namespace

SampledProcesses::SampledProcesses(Source& source, ProcessCode& code,
                                   std::vector<RuntimeKind> runtimes,
                                   std::uint32_t cgroup_hierarchy)
    : source_(source), code_(code), runtimes_(std::move(runtimes)), labeller_(cgroup_hierarchy) {}

void SampledProcesses::follow_events(Batch& batch) {
  for (SidebandEvent& event : source_.process_events()) {
    if (auto* code = std::get_if<SidebandEvent::KernelCode>(&event.what)) {
      code_changes_.kernel_code.push_back(std::move(*code));
    } else {
      processes_.apply(event);
    }
    if (std::holds_alternative<SidebandEvent::EventsLost>(event.what)) {
      batch.notes.emplace_back(
          "some process events were missed, so processes that ended meanwhile may have cut stacks");
    }
    note_new_code(event);
  }
}

void SampledProcesses::note_new_code(const SidebandEvent& event) {
  const auto* range = std::get_if<MappedRange>(&event.what);
  const auto* fork = std::get_if<SidebandEvent::Forked>(&event.what);
  if (range != nullptr ? range->inode == 0 : fork == nullptr) return;
  for (const auto& watcher : code_watchers_) watcher(event.pid);
  if (range != nullptr) {
    if (has_heap_frames(range->path)) new_with_heap_frames_.insert(event.pid);
  } else if (const ProcessImage* parent = processes_.latest(fork->parent);
             parent != nullptr && parent->sampled && parent->sampled->runtimes.has_heap_frames()) {
    new_with_heap_frames_.insert(event.pid);
  }
}

bool SampledProcesses::has_heap_frames(std::string_view path) const {
  const RuntimeKind* kind = runtime_in(path);
  return kind != nullptr && kind->has_heap_frames;
}

std::vector<Pid> SampledProcesses::take_new_with_heap_frames() {
  std::vector<Pid> pids;
  for (const Pid pid : std::exchange(new_with_heap_frames_, {})) {
    // It may have run another program since. One that is unknown is older than the recording.
    ProcessImage* image = processes_.latest(pid);
    if (image == nullptr ||
        (!image->ended && std::ranges::any_of(image->space.current(), [&](const Mapping* each) {
          return has_heap_frames(each->path);
        }))) {
      pids.push_back(pid);
    }
  }
  return pids;
}

const RuntimeKind* SampledProcesses::runtime_in(std::string_view path) const {
  const auto kind = std::ranges::find_if(
      runtimes_, [&](const RuntimeKind& each) { return each.is_its_file(path); });
  return kind == runtimes_.end() ? nullptr : &*kind;
}

void SampledProcesses::open_runtime(const RuntimeKind& kind, ProcessImage& image, Mapping& mapping,
                                    Pid task) {
  SampledProcess& process = *image.sampled;
  if (process.runtimes.has(kind)) return;
  process.runtimes.expect(kind);
  MappedFile* file = image.ended ? nullptr : code_.file_of(image, mapping, task);
  if (file == nullptr) return;
  const TimeoutWatch timeouts;
  auto runtime = kind.open({image.pid, image.started, mapping, *file});
  if (mapping.open_again_at != 0 || timeouts.has_seen_one()) {
    image.changed = true;  // So that a later sample looks again.
  } else if (runtime) {
    if (process.runtimes.empty()) with_runtime_.push_back(image.sampled);
    process.runtimes.add(kind, std::move(runtime));
    process.entry_outdated = true;
  }
}

void SampledProcesses::look_for_runtimes(ProcessImage& image, Pid task) {
  constexpr int kMostFiles = 16;  // A process can map any number that only have such a name.
  const std::vector<Mapping*> mappings = image.space.current();
  int files = 0;
  for (Mapping* mapping : mappings) {
    if (const RuntimeKind* kind = runtime_in(mapping->path); kind && ++files <= kMostFiles)
      open_runtime(*kind, image, *mapping, task);
  }
  if (mappings.empty() || image.ended || std::exchange(image.sampled->has_searched_program, true))
    return;
  MappedFile* program = code_.file_of(image, *mappings.front(), task);
  if (program == nullptr) return;
  const auto elf = program->shared_elf();
  for (const RuntimeKind& kind : runtimes_) {
    if (elf && kind.is_linked_into != nullptr && kind.is_linked_into(**elf))
      open_runtime(kind, image, *mappings.front(), task);
  }
}

SampledProcess& SampledProcesses::catch_up(ProcessImage& image, Pid task, Batch& batch) {
  if (!image.mappings_known && image.pid != Pid{}) {
    ProcessTable::snapshot(image, task);
    follow_events(batch);
  }
  if (!image.sampled) {
    image.sampled = std::make_shared<SampledProcess>();
    image.sampled->key = next_key_++;
    image.changed = true;
    labeller_.describe(image);
  }
  SampledProcess& process = *image.sampled;
  if (std::exchange(image.changed, false)) {
    look_for_runtimes(image, task);
    process.description_changed |= process.description.name != image.name;
    process.description.name = image.name;
  }
  process.entry_outdated |= std::exchange(image.code_replaced, false);
  return process;
}

SampledProcess& SampledProcesses::include(ProcessImage& image, Pid task, Batch& batch) {
  SampledProcess& process = catch_up(image, task, batch);
  process.is_only_expected = false;
  process.entry_outdated |= process.runtimes.begin_round(round_);
  return process;
}

void SampledProcesses::expect(Pid pid, Batch& batch) {
  follow_events(batch);
  const ProcessBudgets::Meter meter{budgets_, pid};
  if (!meter.is_within_budget()) return;
  ProcessImage& image = processes_.image_at(pid, now(), 0);
  const bool is_new = !image.sampled;
  SampledProcess& process = catch_up(image, pid, batch);
  process.is_only_expected |= is_new;
  if (process.entry_outdated) code_.publish(image);
}

void SampledProcesses::expect_withdrawn() {
  if (std::exchange(generation_, code_.generation()) == code_.generation()) return;
  // They leave most of the room to others, or this would itself cause the next withdrawal.
  std::size_t room = MAX_PROCESS_ENTRIES / 2;
  processes_.sweep([&](ProcessImage& image) {
    if (room != 0 && image.sampled && !image.ended && image.sampled->runtimes.has_heap_frames() &&
        code_.was_withdrawn(*image.sampled)) {
      code_.publish_without_code(image);
      --room;
    }
    return true;
  });
}

ProcessImage& SampledProcesses::adopt(Pid pid, Batch& batch) {
  follow_events(batch);
  ProcessImage& image = processes_.image_at(pid, now(), 0);
  SampledProcess& process = include(image, pid, batch);
  process.context.poll(image, code_, now());
  if (process.entry_outdated) code_.publish(image);
  Labeller::announce(image, batch);
  return image;
}

void SampledProcesses::for_each(const std::function<void(ProcessImage&)>& visit) {
  processes_.sweep([&](ProcessImage& image) {
    if (image.sampled && !image.sampled->is_only_expected && !image.ended) visit(image);
    return true;
  });
}

void SampledProcesses::for_each_with_runtime(
    const std::function<void(const std::shared_ptr<SampledProcess>&)>& visit) const {
  for (const auto& entry : with_runtime_) {
    if (const auto process = entry.lock(); process && !process->is_only_expected) visit(process);
  }
}

ProcessImage& SampledProcesses::image_of(const sample_record& sample, std::uint64_t identity,
                                         Batch& batch) {
  const auto time = static_cast<Nanos>(sample.time);
  ProcessImage& image = processes_.image_at(Pid{sample.pid}, time, identity);
  SampledProcess& process = include(image, Pid{sample.tid}, batch);
  process.last_sample = time;
  process.mount_namespace = sample.mount_namespace;
  return image;
}

void SampledProcesses::begin_round(Batch& batch) {
  ++round_;
  follow_events(batch);
  std::erase_if(with_runtime_, [&](const std::weak_ptr<SampledProcess>& entry) {
    const auto process = entry.lock();
    if (!process || process->is_only_expected) return !process;
    const ProcessBudgets::Meter meter{budgets_, process->description.pid};
    if (!meter.is_within_budget()) return false;
    process->runtimes.poll(
        [&](std::uint32_t tid, std::uint64_t virtual_id) {
          return virtual_id != 0 ? Labeller::virtual_thread(*process, {virtual_id}, batch)
                                 : Labeller::inner_thread(*process, tid, batch);
        },
        batch);
    return false;
  });
}

void SampledProcesses::retire(ProcessImage& image, Batch& batch) {
  if (!image.sampled || image.sampled->is_only_expected) return;
  image.sampled->runtimes.finish(batch);
  Labeller::announce(image, batch);
  batch.ended.push_back(image.sampled->slot);
}

void SampledProcesses::sweep(Nanos time, Batch& batch) {
  processes_.sweep([&](ProcessImage& image) {
    SampledProcess* process = image.sampled.get();
    const Nanos last_sample = process != nullptr ? process->last_sample : 0;
    // An exit event can be lost, so the pid is checked too.
    if (!image.ended && last_sample < time - kLongestRecordDelay && image.pid != Pid{} &&
        ::getpgid(static_cast<pid_t>(image.pid)) < 0) {
      image.ended = time;
    }
    if (image.ended && std::max(*image.ended, last_sample) < time - kLongestRecordDelay) {
      retire(image, batch);
      return false;
    }
    image.space.forget_before(time - kLongestRecordDelay);
    if (process == nullptr || process->is_only_expected) return true;
    absl::erase_if(process->threads, [&](const auto& thread) {
      return thread.second.last_sample < time - kKeepQuietThreads;
    });
    absl::erase_if(process->virtual_threads, [&](const auto& thread) {
      return thread.second.last_seen < time - kLongestRecordDelay;
    });
    if (last_sample >= time - kLongestRecordDelay) {
      const ProcessBudgets::Meter meter{budgets_, image.pid};
      if (meter.is_within_budget()) process->context.poll(image, code_, time);
    }
    Labeller::announce(image, batch);
    return true;
  });
  std::ranges::move(code_.sweep(time), std::back_inserter(code_changes_.unused_files));
}

void SampledProcesses::finish(Batch& batch) {
  processes_.sweep([&](ProcessImage& image) {
    retire(image, batch);
    return true;
  });
}

}  // namespace jvmbpf
