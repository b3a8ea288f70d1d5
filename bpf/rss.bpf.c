// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The `rss` event: stacks that touch memory first. A fault doesn't tell how much it maps, so the
// recorder takes all sizes from the page tables.

#include <asm/unistd.h>

#include "bpf/capture.h"
#include "bpf/rss_abi.h"

#define WALK_SPACING_NS 1000000  // On each CPU, on average.
#define BURST_OF_WALKS 2000ULL
#define REGION_IS_NEW_AFTER_NS 1000000000
#define MAP_LOCKED_OR_POPULATE (0x2000 | 0x8000)
#define LARGE_RANGE (1 << 20)  // A smaller one is left to the picked pages.
#define MADV_DONTNEED 4
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#define MADV_COLLAPSE 25
#define CLONE_THREAD 0x10000

const volatile struct rss_config rss SEC(".rodata.rss");

SHARED_ARRAY(lost_calls, __u64, 1);
RECENT_VALUES(sampled_at_by_region, __u64, __u64, 1 << 14);
RECENT_VALUES(freed_at_by_process, __u32, __u64, 1 << 10);

struct rss_draft {
  __u64 paid_until;
  struct capture_request request;
};
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 2);  // One for each program.
  __type(key, __u32);
  __type(value, struct rss_draft);
} rss_drafts SEC(".maps");

struct page_fault {
  struct saved_registers registers;
  __u64 period;
  __u64 address;
};

static __always_inline int level_of_target(struct task_struct* task) {
  const int level = admit(task);
  return level < 0 || pid_at_level(task, level) == rss.own_pid ? -1 : level;
}

static __always_inline int may_walk(struct rss_draft* draft, __u64 now, __u64 burst) {
  if (draft->paid_until > now + burst * WALK_SPACING_NS) return 0;
  draft->paid_until = (draft->paid_until > now ? draft->paid_until : now) + WALK_SPACING_NS;
  return 1;
}

SEC("perf_event")
int on_page_fault(struct page_fault* fault) {
  const __u64 address = fault->address;
  struct task_struct* task = current_task();
  const int level = level_of_target(task);
  struct rss_draft* draft = element_at(&rss_drafts, 0);
  if (level < 0 || !draft) return 0;
  const __u64 now = bpf_ktime_get_ns(), zero = 0;
  const __u64 region = address >> RSS_REGION_SHIFT ^ bpf_get_current_pid_tgid() >> 32 << 40;
  __u64* sampled_at = value_or_new(&sampled_at_by_region, &region, &zero);
  if (!sampled_at) return 0;
  const __u32 process = bpf_get_current_pid_tgid() >> 32;
  const __u64* freed_at = bpf_map_lookup_elem(&freed_at_by_process, &process);
  const int is_first =
      now - *sampled_at > REGION_IS_NEW_AFTER_NS || (freed_at && *freed_at > *sampled_at);
  // By address, so that a page that is freed and touched again replaces its sample.
  const int is_picked = (__u32)((address >> rss.page_shift) * 0x9E3779B9U) <= rss.highest_pick;
  // In a flood, each region still gets one.
  if (!(is_first || is_picked) ||
      !may_walk(draft, now, is_first ? BURST_OF_WALKS : BURST_OF_WALKS / 2))
    return 0;
  *sampled_at = now;
  draft->request =
      (struct capture_request){.time = now,
                               .weight = 1,
                               .detail = {address, is_picked ? RSS_PICKED_PAGE : RSS_REGION},
                               .level = level,
                               .event = rss.event};
  capture(fault, task, &draft->request);
  return 0;
}

// False unless the call has made pages resident, moved or freed them, or started a thread.
static __always_inline int describe_call(const struct pt_regs___call* regs, __u64 result,
                                         struct capture_request* out) {
  const __u64 first = SYSTEM_CALL_ARGUMENT_1(regs), second = SYSTEM_CALL_ARGUMENT_2(regs);
  *out = (struct capture_request){.weight = second, .detail = {first, RSS_POPULATED}};
  switch (SYSTEM_CALL_NUMBER(regs)) {
    case __NR_mmap:
      out->detail[0] = result;
      return (SYSTEM_CALL_ARGUMENT_4(regs) & MAP_LOCKED_OR_POPULATE) != 0;
    case __NR_munmap:
    case __NR_madvise: {
      const int advice = SYSTEM_CALL_NUMBER(regs) == __NR_munmap
                             ? MADV_DONTNEED
                             : (int)SYSTEM_CALL_ARGUMENT_3(regs);
      if (advice == MADV_DONTNEED) {
        out->detail[1] = RSS_FREED;
        return second >= LARGE_RANGE;
      }
      return advice == MADV_POPULATE_READ || advice == MADV_POPULATE_WRITE ||
             advice == MADV_COLLAPSE;
    }
    case __NR_mremap:
      out->detail[0] = result;
      out->detail[1] = first | RSS_MOVED;
      return result != first;
    case __NR_clone:
      *out = (struct capture_request){.weight = 1, .detail = {second - 1, RSS_THREAD_START}};
      return result != 0 && (first & CLONE_THREAD);
    case __NR_clone3:  // Its flags, and the start and size of its stack.
      *out = (struct capture_request){
          .weight = 1,
          .detail = {read_number(NULL, first + 40, 8) + read_number(NULL, first + 48, 8) - 1,
                     RSS_THREAD_START}};
      return result != 0 && (read_number(NULL, first, 8) & CLONE_THREAD);
    default:
      return 1;
  }
}

SEC("tp_btf/sys_exit")
int on_memory_call(__u64* arguments) {
  const struct pt_regs___call* regs = (void*)arguments[0];
  const int call = (int)SYSTEM_CALL_NUMBER(regs);
  if (call != __NR_mmap && call != __NR_munmap && call != __NR_madvise && call != __NR_mremap &&
      call != __NR_mlock && call != __NR_clone && call != __NR_clone3)
    return 0;
  struct task_struct* task = current_task();
  const int level = level_of_target(task);
  struct rss_draft* draft = element_at(&rss_drafts, 1);
  if ((__s64)arguments[1] < 0 || level < 0 || !draft || !is_64_bit(task) ||
      !describe_call(regs, arguments[1], &draft->request))
    return 0;
  const __u64 now = bpf_ktime_get_ns();
  const __u32 process = bpf_get_current_pid_tgid() >> 32;
  if (draft->request.detail[1] == RSS_FREED)
    bpf_map_update_elem(&freed_at_by_process, &process, &now, BPF_ANY);
  if (!may_walk(draft, now, 2 * BURST_OF_WALKS)) {
    __u64* lost = element_at(&lost_calls, 0);
    if (lost) ATOMIC_ADD(lost, 1);
    return 0;
  }
  draft->request.level = level;
  draft->request.event = rss.event;
  capture(arguments, task, &draft->request);
  return 0;
}
