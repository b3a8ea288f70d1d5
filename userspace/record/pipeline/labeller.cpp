#include "userspace/record/pipeline/labeller.h"

#include <algorithm>
#include <cstring>

#include "base/clock.h"

namespace jvmbpf {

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
      process.description.container = std::move(container->name);
      process.description.pod = std::move(container->pod);
      process.description.pod_namespace = std::move(container->pod_namespace);
      return;
    }
  }
}

void Labeller::announce(ProcessImage& image, Batch& batch) {
  SampledProcess& process = *image.sampled;
  const bool jvm_changed = process.jvm && process.jvm->take_news();
  if (!std::exchange(process.description_changed, false) && !jvm_changed) return;
  Process description = process.description;
  description.name = image.name;
  if (process.jvm) process.jvm->describe(description);
  batch.processes.push_back({process.slot, std::move(description), process.perf_map});
}

std::shared_ptr<ThreadSlot> Labeller::thread_of(ProcessImage& image, const sample_record& sample,
                                                Batch& batch) {
  constexpr Nanos kJavaNameLifetime = 5 * kSecond;  // Renaming a Java thread may leave its comm.
  constexpr Nanos kFirstRetry = 5 * kMillisecond;
  SampledProcess& process = *image.sampled;
  const auto time = static_cast<Nanos>(sample.time);
  auto& thread = process.threads[Pid{sample.tid}];
  if (!thread.slot || thread.start != sample.thread_start) {
    thread = {std::make_shared<ThreadSlot>(ThreadSlot{process.slot}), sample.thread_start};
    thread.first_sample = time;
  }
  thread.last_sample = time;
  const bool is_new = thread.name_expires == 0;
  const bool same_comm = std::memcmp(thread.comm.data(), sample.comm, sizeof(sample.comm)) == 0;
  if (!is_new && same_comm && (!process.jvm || time < thread.name_expires)) {
    return thread.slot;
  }
  std::memcpy(thread.comm.data(), sample.comm, sizeof(sample.comm));
  thread.name_expires = time + kFirstRetry;
  std::string name{sample.comm, ::strnlen(sample.comm, sizeof(sample.comm))};
  if (image.name.empty()) image.name = name;
  if (auto java_name =
          process.jvm ? process.jvm->thread_name(Pid{sample.inner_tid}, name) : std::nullopt) {
    name = std::move(*java_name);
    thread.name_expires = time + kJavaNameLifetime;
  } else if (!is_new && same_comm) {
    thread.name_expires += std::min(time - thread.first_sample, kJavaNameLifetime);
    return thread.slot;  // It is not Java's yet or any more, and keeps the name it has.
  }
  if (is_new || name != thread.name) {
    thread.name = name;
    batch.threads.push_back({thread.slot, Pid{sample.tid}, std::move(name)});
  }
  return thread.slot;
}

std::shared_ptr<ThreadSlot> Labeller::java_thread(SampledProcess& process, std::uint32_t inner_tid,
                                                  Batch& batch) {
  if (!process.inner_threads) process.inner_threads.emplace(process.description.pid);
  const auto tid = process.inner_threads->find(inner_tid);
  constexpr std::size_t kMaxThreads = 50'000;  // The JVM can make up any id.
  if (!tid || (process.threads.size() >= kMaxThreads && !process.threads.contains(*tid)))
    return nullptr;
  auto& thread = process.threads[*tid];
  if (!thread.slot) {
    thread.slot = std::make_shared<ThreadSlot>(ThreadSlot{process.slot});
    thread.last_sample = now();
    batch.threads.push_back(
        {thread.slot, *tid, process.jvm->thread_name(Pid{inner_tid}, "").value_or("")});
  }
  return thread.slot;
}

}  // namespace jvmbpf
