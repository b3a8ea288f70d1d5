#include "userspace/resolver/labeller.h"

#include <cstring>

#include "base/clock.h"
#include "userspace/batch/thread_naming.h"
#include "userspace/system/service_name.h"

namespace jvmbpf {
namespace {

decltype(SeenThread::runtime_name) runtime_name_lookup(SampledProcess& process,
                                                       std::uint32_t inner_tid) {
  if (process.runtimes.empty()) return nullptr;
  return [&process, inner_tid](std::string_view comm) {
    return process.runtimes.thread_name(Pid{inner_tid}, comm);
  };
}

}  // namespace

void Labeller::describe(ProcessImage& image) {
  SampledProcess& process = *image.sampled;
  process.description.pid = image.pid;
  if (image.pid == Pid{}) {
    image.name = "[interrupts]";  // The idle task, whose only samples those are.
    return;
  }
  if (!image.ended) {
    if (auto name = read_program_name(image.pid); name && name->starts_with(image.name)) {
      image.name = std::move(*name);
    }
    process.description.service = read_service_name(image.pid);
  }
  process.cgroups = read_memberships(image.pid);
  // A process that has gone was almost surely where its parent is.
  if (process.cgroups.empty() && image.parent != Pid{}) {
    process.cgroups = read_memberships(image.parent);
  }
  process.description.cgroup = cgroup_label(process.cgroups, hierarchy_);
  name_container(process);
}

// With v1 or both versions mounted, a runtime may make the container's cgroup in only some of them.
void Labeller::name_container(SampledProcess& process) {
  for (const CgroupMembership& membership : process.cgroups) {
    if (auto container = containers_.identify(membership.path)) {
      process.description.container_id = std::move(container->id);
      process.description.container = std::move(container->name);
      process.description.pod = std::move(container->pod);
      process.description.pod_namespace = std::move(container->pod_namespace);
      return;
    }
  }
}

void Labeller::announce(ProcessImage& image, Batch& batch) {
  SampledProcess& process = *image.sampled;
  const bool runtime_changed = process.runtimes.take_news();
  if (!std::exchange(process.description_changed, false) && !runtime_changed) return;
  Process description = process.description;
  description.name = image.name;
  process.runtimes.describe(description);
  batch.processes.push_back({process.slot, std::move(description), process.jit_names});
}

void Labeller::label(ProcessImage& image, const RawSample& raw_sample, StagedSample& out,
                     Batch& batch) {
  SampledProcess& process = *image.sampled;
  out.labels = process.context.labels_of(raw_sample);
  if (auto mounted = process.runtimes.virtual_thread_of(raw_sample)) {
    out.virtual_id = mounted->id;
    out.thread = virtual_thread(process, std::move(*mounted), batch);
  } else {
    out.thread = thread_of(image, raw_sample, batch);
  }
}

std::shared_ptr<ThreadSlot> Labeller::virtual_thread(SampledProcess& process, VirtualThread thread,
                                                     Batch& batch) {
  auto& [slot, name, last_seen] = process.virtual_threads[thread.id];
  last_seen = now();
  if (slot && (thread.name.empty() || thread.name == name)) return slot;
  // A first name completes it. With another, earlier samples keep theirs.
  if (!slot || !name.empty()) slot = std::make_shared<ThreadSlot>(ThreadSlot{process.slot});
  name = std::move(thread.name);
  batch.threads.push_back(
      {slot, stand_in_tid(thread.id), name.empty() ? kUnnamedVirtualThread : name, thread.id});
  return slot;
}

std::shared_ptr<ThreadSlot> Labeller::thread_of(ProcessImage& image, const RawSample& raw_sample,
                                                Batch& batch) {
  const sample_record& sample = *raw_sample.header;
  SampledProcess& process = *image.sampled;
  auto& thread = process.threads[Pid{sample.tid}];
  if (thread.start != sample.thread_start) thread = {.start = sample.thread_start};
  thread.last_sample = static_cast<Nanos>(sample.time);
  const std::string_view comm{sample.comm, ::strnlen(sample.comm, sizeof(sample.comm))};
  if (image.name.empty()) image.name = comm;
  follow_thread_name(thread,
                     {process.slot, Pid{sample.tid}, thread.last_sample, comm,
                      runtime_name_lookup(process, sample.inner_tid),
                      process.runtimes.sent_thread_name(raw_sample.java_name, comm, thread.name),
                      image.name.starts_with(comm)},
                     batch);
  return thread.slot;
}

std::shared_ptr<ThreadSlot> Labeller::inner_thread(SampledProcess& process, std::uint32_t inner_tid,
                                                   Batch& batch) {
  if (!process.inner_threads) process.inner_threads.emplace(process.description.pid);
  const auto tid = process.inner_threads->find(inner_tid);
  constexpr std::size_t kMaxThreads = 50'000;  // The process can make up any id.
  if (!tid || (process.threads.size() >= kMaxThreads && !process.threads.contains(*tid)))
    return nullptr;
  auto& thread = process.threads[*tid];
  thread.last_sample = now();
  follow_thread_name(thread,
                     {process.slot, *tid, thread.last_sample, thread.comm.data(),
                      runtime_name_lookup(process, inner_tid)},
                     batch);
  return thread.slot;
}

}  // namespace jvmbpf
