#include "userspace/record/pipeline/resolver.h"

#include <algorithm>
#include <iterator>

#include "base/clock.h"
#include "base/thread_work.h"

namespace jvmbpf {
namespace {

constexpr Nanos kLongestRecordDelay = 2 * kSecond;
constexpr Nanos kKeepQuietThreads = 60 * kSecond;

bool is_libjvm(const Mapping& mapping) { return base_name(mapping.path) == "libjvm.so"; }

}  // namespace

Resolver::Resolver(const RecordOptions& options, std::uint32_t cgroup_hierarchy, Sampler& sampler,
                   Sideband& sideband, FrameTable& frames)
    : options_(options),
      sideband_(sideband),
      frames_(frames),
      code_(sampler),
      stacks_(options, code_, frames),
      labeller_(cgroup_hierarchy) {}

void Resolver::follow_events(Batch& batch) {
  for (SidebandEvent& event : sideband_.drain()) {
    if (auto* code = std::get_if<SidebandEvent::KernelCode>(&event.what)) {
      batch.kernel_code.push_back(std::move(*code));
    } else {
      processes_.apply(event);
    }
    if (std::holds_alternative<SidebandEvent::EventsLost>(event.what)) {
      batch.notes.emplace_back(
          "some process events were missed, so processes that ended meanwhile may have cut stacks");
    }
    const auto* range = std::get_if<MappedRange>(&event.what);
    if (range != nullptr ? range->inode != 0
                         : std::holds_alternative<SidebandEvent::Forked>(event.what)) {
      for (const auto& watcher : code_watchers_) watcher(event.pid);
    }
  }
}

void Resolver::look_for_jvm(ProcessImage& image, Pid task) {
  for (Mapping& mapping : image.space.current()) {
    if (!is_libjvm(mapping)) continue;
    image.sampled->maps_libjvm = true;
    if (image.ended) return;
    if (const MappedFile* libjvm = code_.file_of(image, mapping, task)) {
      const TimeoutWatch timeouts;
      auto jvm =
          std::make_unique<Jvm>(image.pid, image.started, mapping, *libjvm, options_, frames_);
      if (mapping.open_again_at != 0 || timeouts.has_seen_one()) {
        image.changed = true;  // So that a later sample looks again.
        return;
      }
      image.sampled->jvm = std::move(jvm);
      image.sampled->entry_outdated = true;
      jvms_.push_back(image.sampled);
      return;
    }
  }
}

SampledProcess& Resolver::catch_up(ProcessImage& image, Pid task, Batch& batch) {
  if (!image.mappings_known && image.pid != Pid{}) {
    ProcessTable::snapshot(image, task);
    follow_events(batch);
  }
  if (!image.sampled) {
    image.sampled = std::make_shared<SampledProcess>();
    image.sampled->key = next_key_++;
    image.sampled->maps_libjvm = std::ranges::any_of(image.space.current(), is_libjvm);
    labeller_.describe(image);
  }
  SampledProcess& process = *image.sampled;
  if (std::exchange(image.changed, false)) {
    if (!process.jvm) look_for_jvm(image, task);
    process.description_changed |= process.description.name != image.name;
    process.description.name = image.name;
  }
  process.entry_outdated |= std::exchange(image.code_replaced, false);
  if (process.jvm && process.jvm->begin_round(round_)) process.entry_outdated = true;
  return process;
}

ProcessImage& Resolver::adopt(Pid pid, Batch& batch) {
  follow_events(batch);
  ProcessImage& image = processes_.image_at(pid, now(), 0);
  if (catch_up(image, pid, batch).entry_outdated) code_.publish(image);
  Labeller::announce(image, batch);
  return image;
}

void Resolver::for_each_process(const std::function<void(ProcessImage&)>& visit) {
  processes_.sweep([&](ProcessImage& image) {
    if (image.sampled && !image.ended) visit(image);
    return true;
  });
}

void Resolver::for_each_jvm(
    const std::function<void(const std::shared_ptr<SampledProcess>&)>& visit) const {
  for (const auto& entry : jvms_) {
    if (const auto process = entry.lock()) visit(process);
  }
}

void Resolver::resolve(const RawSample& sample, Batch& batch) {
  const sample_record& header = *sample.header;
  const auto time = static_cast<Nanos>(header.time);
  const ProcessBudgets::Meter meter{budgets_, Pid{header.pid}};
  if (!meter.admits_sample(batch.lost)) return;
  const bool in_own_program = !sample.has(SAMPLE_IN_EXEC | SAMPLE_KERNEL_ONLY);
  ProcessImage& image =
      processes_.image_at(Pid{header.pid}, time, in_own_program ? header.image : 0);
  SampledProcess& process = catch_up(image, Pid{header.tid}, batch);
  process.last_sample = time;
  process.mount_namespace = header.mount_namespace;

  StagedSample staged{.thread = Labeller::thread_of(image, header, batch),
                      .time = time,
                      .weight = header.weight,
                      .cpu = header.cpu,
                      .event = EventId{header.event},
                      .on_idle_cpu = header.pid == 0};
  stacks_.build(image, sample, staged);
  Labeller::announce(image, batch);
  events_.at(header.event)->take(image, header, std::move(staged), batch);

  // The kernel side lacked something, though it had all that we had told it.
  if (header.stop == STOP_NEEDS_TABLE && time > process.published_at) {
    const auto mappings = image.space.current();
    process.entry_outdated |=
        header.version == 0 ||
        std::ranges::find(mappings, 0U, &Mapping::first_version) != mappings.end();
  }
  if (process.entry_outdated && in_own_program && image.identity == header.image) {
    code_.publish(image);
  }
}

void Resolver::resolve(std::span<const RawSample> samples, Batch& batch) {
  ++round_;
  follow_events(batch);
  std::erase_if(jvms_, [&](const std::weak_ptr<SampledProcess>& entry) {
    const auto process = entry.lock();
    if (!process) return true;
    const ProcessBudgets::Meter meter{budgets_, process->description.pid};
    if (!meter.is_within_budget()) return false;
    process->jvm->poll(batch);
    if (AgentLink* link = process->jvm->agent_link()) {
      process->api_spans.read(
          *link, [&](std::uint32_t tid) { return Labeller::java_thread(*process, tid, batch); },
          batch);
    }
    return false;
  });
  for (const RawSample& sample : samples) resolve(sample, batch);
}

void Resolver::retire(ProcessImage& image, Batch& batch) {
  if (!image.sampled) return;
  if (image.sampled->jvm) image.sampled->jvm->finish(batch);
  Labeller::announce(image, batch);
}

void Resolver::sweep(Nanos time, Batch& batch) {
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
    if (process == nullptr) return true;
    absl::erase_if(process->threads, [&](const auto& thread) {
      return thread.second.last_sample < time - kKeepQuietThreads;
    });
    Labeller::announce(image, batch);
    return true;
  });
  std::ranges::move(code_.sweep(time), std::back_inserter(batch.unused_files));
}

void Resolver::finish(Batch& batch) {
  processes_.sweep([&](ProcessImage& image) {
    retire(image, batch);
    return true;
  });
}

}  // namespace jvmbpf
