#include "jvm-agent/allocation_hooks.h"

#include <sys/mman.h>

#include <atomic>
#include <cstddef>

#include "jvm-agent/ring.h"

namespace jvmbpf::agent {
namespace {

using channel::AllocationCall;
using std::size_t;
constexpr auto kRelaxed = std::memory_order_relaxed;

// The top `bits` of a multiplicative hash.
constexpr size_t spread(std::uint64_t value, int bits) {
  return (value * 0x9e37'79b9'7f4a'7c15) >> (64 - bits);
}

// A stream of allocated bytes is cut into windows of one interval, and each window has one sampled
// byte, at a random place. So no pattern of sizes can hide from it, and totals vary little.
struct ByteStream {
  std::atomic<std::uint32_t> before_point;
  std::atomic<std::uint32_t> after_point;  // To the end of the window.
};

// Stands in for thread-local storage. Threads that share one race, which only repeats a draw.
// Sizes are kept apart so that the samples of a busy size add no noise to those of a rare one.
struct alignas(64) ThreadStreams {
  ByteStream by_size[8];
};
constexpr int kThreadBits = 10;
ThreadStreams streams[1 << kThreadBits];
std::atomic<std::uint32_t> sampling_interval;
std::atomic<std::uint64_t> draws;
std::atomic<std::uint32_t> samples_taken;

// The sampled blocks that are not yet freed. `used` spares most frees a look at their bucket.
constexpr int kBucketBits = 14;
struct alignas(4096) SampledBlocks {
  std::atomic<void*> buckets[1 << kBucketBits][8];
  std::atomic<std::uint8_t> used[1 << kBucketBits];
} sampled_blocks;
std::atomic<bool> tracking_frees;

[[gnu::noinline]] void report_to_kernel(AllocationCall call, void* block, std::uint64_t bytes) {
  asm volatile("nop" : : "r"(call), "r"(block), "r"(bytes) : "memory");
}

// Returns the distance to the sampled byte of a new window.
std::uint32_t begin_window(ByteStream& stream, std::uint32_t interval) {
  std::uint64_t bits = draws.fetch_add(0x9e37'79b9'7f4a'7c15, kRelaxed);
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 32)) * 0xd6e8'feb8'6659'fd93;
  const auto point = static_cast<std::uint32_t>(((bits >> 32) * interval) >> 32);
  stream.after_point.store(interval - point, kRelaxed);
  return point;
}

[[gnu::noinline]] size_t pass_points(ByteStream& stream, size_t size, std::uint32_t interval) {
  size_t weight = 0;
  size_t next = stream.before_point.load(kRelaxed);
  for (; next < size; weight += interval) {
    next += stream.after_point.load(kRelaxed);
    next += begin_window(stream, interval);
  }
  stream.before_point.store(static_cast<std::uint32_t>(next - size), kRelaxed);
  return weight;
}

// The bytes that this allocation stands for: 0 unless it is sampled.
[[gnu::always_inline]] inline size_t weigh(size_t size) {
  const std::uint32_t interval = sampling_interval.load(kRelaxed);
  if (size >= interval) return interval == 0 ? 0 : size;
  const auto thread = reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
  ByteStream& stream = streams[spread(thread >> 12, kThreadBits)].by_size[spread(size, 3)];
  const std::uint32_t left = stream.before_point.load(kRelaxed);
  if (left < size) return pass_points(stream, size, interval);
  stream.before_point.store(static_cast<std::uint32_t>(left - size), kRelaxed);
  return 0;
}

size_t bucket_of(void* block) {
  return spread(reinterpret_cast<std::uintptr_t>(block), kBucketBits);
}

bool replace_in_bucket(size_t bucket, void* from, void* to) {
  for (std::atomic<void*>& entry : sampled_blocks.buckets[bucket]) {
    void* found = entry.load(kRelaxed);
    if (found == from && entry.compare_exchange_strong(found, to)) return true;
  }
  return false;
}

[[gnu::noinline]] void* sample(AllocationCall call, void* block, size_t weight) {
  if (block == nullptr) return block;
  samples_taken.fetch_add(1, kRelaxed);
  const size_t bucket = bucket_of(block);
  const bool tracked = tracking_frees.load(kRelaxed) && replace_in_bucket(bucket, nullptr, block);
  if (tracked) ++sampled_blocks.used[bucket];
  report_to_kernel(call, tracked ? block : nullptr, weight);
  return block;
}

// Before the block is given back, since another thread may get its address at once.
[[gnu::always_inline]] inline void forget(void* block) {
  const size_t bucket = bucket_of(block);
  if (sampled_blocks.used[bucket].load(kRelaxed) == 0 || block == nullptr) return;
  if (!replace_in_bucket(bucket, block, nullptr)) return;
  --sampled_blocks.used[bucket];
  report_to_kernel(AllocationCall::kFree, block, 0);
}

ImportHook hooks[channel::kAllocationCalls];

template <typename Result, typename... Arguments>
Result forward(AllocationCall call, Arguments... arguments) {
  void* original = hooks[static_cast<size_t>(call)].original;
  return reinterpret_cast<Result (*)(Arguments...)>(original)(arguments...);
}

// An unsampled call is a tail call, so it leaves no frame of ours in a stack.
template <typename... Arguments>
[[gnu::always_inline]] inline void* allocate(AllocationCall call, size_t size,
                                             Arguments... arguments) {
  const size_t weight = weigh(size);
  if (weight == 0) return forward<void*>(call, arguments...);
  return sample(call, forward<void*>(call, arguments...), weight);
}

void free_hook(void* block) {
  forget(block);
  forward<void>(AllocationCall::kFree, block);
}
void* malloc_hook(size_t size) { return allocate(AllocationCall::kMalloc, size, size); }
void* calloc_hook(size_t count, size_t size) {
  return allocate(AllocationCall::kCalloc, count * size, count, size);
}
void* realloc_hook(void* block, size_t size) {
  forget(block);
  return allocate(AllocationCall::kRealloc, size, block, size);
}
void* aligned_alloc_hook(size_t alignment, size_t size) {
  return allocate(AllocationCall::kAlignedAlloc, size, alignment, size);
}
void* memalign_hook(size_t alignment, size_t size) {
  return allocate(AllocationCall::kMemalign, size, alignment, size);
}
int posix_memalign_hook(void** block, size_t alignment, size_t size) {
  const size_t weight = weigh(size);
  const int error = forward<int>(AllocationCall::kPosixMemalign, block, alignment, size);
  if (weight != 0 && error == 0) sample(AllocationCall::kPosixMemalign, *block, weight);
  return error;
}

template <typename Function>
void define_hook(AllocationCall call, Function* replacement) {
  ImportHook& hook = hooks[static_cast<size_t>(call)];
  hook.name = channel::kAllocationCallNames[static_cast<size_t>(call)];
  hook.replacement = reinterpret_cast<void*>(replacement);
  hook.also_in_definer = call == AllocationCall::kFree || call == AllocationCall::kRealloc;
}

}  // namespace

std::span<ImportHook> allocation_hooks() {
  define_hook(AllocationCall::kFree, free_hook);
  define_hook(AllocationCall::kMalloc, malloc_hook);
  define_hook(AllocationCall::kCalloc, calloc_hook);
  define_hook(AllocationCall::kRealloc, realloc_hook);
  define_hook(AllocationCall::kAlignedAlloc, aligned_alloc_hook);
  define_hook(AllocationCall::kMemalign, memalign_hook);
  define_hook(AllocationCall::kPosixMemalign, posix_memalign_hook);
  return hooks;
}

void set_sampling_interval(std::uint32_t interval) {
  sampling_interval = 0;
  if (interval == 0) return;
  draws += static_cast<std::uint64_t>(monotonic_time());
  for (ThreadStreams& thread : streams) {
    for (ByteStream& stream : thread.by_size) {
      stream.before_point.store(begin_window(stream, interval), kRelaxed);
    }
  }
  sampling_interval = interval;
}

void track_frees(bool on) {
  tracking_frees = false;
  // The pages read as zeros afterwards, unless the program has locked its memory.
  if (::madvise(&sampled_blocks, sizeof(sampled_blocks), MADV_DONTNEED) != 0) {
    __builtin_memset(static_cast<void*>(&sampled_blocks), 0, sizeof(sampled_blocks));
  }
  tracking_frees = on;
}

std::uint32_t samples_since_last_asked() { return samples_taken.exchange(0); }

std::uintptr_t allocation_probe_address() {
  return reinterpret_cast<std::uintptr_t>(&report_to_kernel);
}

}  // namespace jvmbpf::agent
