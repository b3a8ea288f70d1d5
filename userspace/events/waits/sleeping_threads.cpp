#include "userspace/events/waits/sleeping_threads.h"

#include <bpf/bpf.h>

#include "base/clock.h"

namespace jvmbpf {

Result<SleepingThreads> SleepingThreads::load(const Source& source, EventId event) {
  TRY_VALUE(kernel,
            WaitPrograms::load(source, {.event = raw(event)}, {}, &WaitProgramSet::list_asked));
  return SleepingThreads{std::move(kernel)};
}

Result<std::vector<listed_stack>> SleepingThreads::list(std::span<const asked_thread> threads) {
  const int asked = bpf_map__fd(kernel_.programs->maps.asked_threads);
  const __u32 unused = 0;
  for (const asked_thread& thread : threads) bpf_map_update_elem(asked, &thread, &unused, BPF_ANY);
  const auto bytes = kernel_.run_iterator(now());
  for (const asked_thread& thread : threads) bpf_map_delete_elem(asked, &thread);
  if (!bytes) return bytes.error();
  return records_in<listed_stack>(*bytes);
}

Result<std::vector<listed_stack>> SleepingThreads::list_all() {
  kernel_.control->asks_for_all = 1;
  auto stacks = list({});
  kernel_.control->asks_for_all = 0;
  return stacks;
}

}  // namespace jvmbpf
