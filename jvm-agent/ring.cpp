#include "jvm-agent/ring.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <ctime>
#include <utility>

#include "jvm-agent/own_names.h"

namespace jvmbpf::agent {
namespace {

using channel::kRingSize;

// Names and code come in bursts, and can be sent again. Answers can't, so they get the last part.
constexpr std::size_t kRoomForAnswers = kRingSize / 8;

int channel_fd = -1;
char* channel_memory = nullptr;
std::atomic<bool> ring_is_open;
std::atomic<int> ring_writers;
// While pages are being freed from this position on, writers take it for the tail.
constexpr std::uint64_t kNoFence = ~std::uint64_t{0};
std::atomic<std::uint64_t> ring_fence = kNoFence;
std::uint64_t freed_until = 0;

char* ring_at(std::uint64_t position) {
  return channel_memory + channel::kRingOffset + position % kRingSize;
}

void publish(char* record, channel::RecordHeader header) {
  __atomic_store(reinterpret_cast<channel::RecordHeader*>(record), &header, __ATOMIC_RELEASE);
}

char* claim(std::size_t span, std::size_t limit) {
  for (;;) {
    const std::uint64_t tail = control().tail.load();
    std::uint64_t head = control().head.load();
    const std::uint64_t oldest = std::min(tail, ring_fence.load());  // After the head is read.
    const std::size_t to_end = kRingSize - head % kRingSize;
    const std::size_t padding = span > to_end ? to_end : 0;
    if (head % 8 != 0 || head + padding + span - oldest > limit) return nullptr;
    if (!control().head.compare_exchange_weak(head, head + padding + span)) continue;
    if (padding != 0) {
      const auto size = static_cast<std::uint32_t>(padding - sizeof(channel::RecordHeader));
      publish(ring_at(head), {size, channel::RecordType::kPadding});
    }
    return ring_at(head + padding);
  }
}

}  // namespace

bool has_channel() { return channel_memory != nullptr; }

bool is_own_channel(std::uintptr_t address) {
  return address - reinterpret_cast<std::uintptr_t>(channel_memory) < channel::kSize;
}

bool create_channel() {
  const int fd = create_shared_memory(channel::kName, channel::kSize);
  if (fd < 0) return false;
  void* memory = ::mmap(nullptr, channel::kSize, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED) {
    ::close(fd);
    return false;
  }
  ::madvise(memory, channel::kSize, MADV_DONTFORK);
  channel_fd = fd;
  channel_memory = static_cast<char*>(memory);
  return true;
}

channel::Control& control() { return *reinterpret_cast<channel::Control*>(channel_memory); }

bool recorder_is_alive() {
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return ::fcntl(channel_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void open_ring() {
  control().head = 0;
  control().tail = 0;
  freed_until = 0;
  ring_is_open = true;
}

void close_ring() {
  ring_is_open = false;
  while (ring_writers != 0) sleep_milliseconds(1);
  if (::madvise(ring_at(0), kRingSize, MADV_REMOVE) != 0) std::memset(ring_at(0), 0, kRingSize);
}

// The recorder leaves this to us, since it would have to wait for a lock that the JVM can hold.
void free_read_part_of_ring() {
  constexpr std::uint64_t kBlock = channel::kRingOffset;
  // By one writer that has not seen the fence. Its record may need padding of the same size.
  constexpr std::uint64_t kLongestClaim = 2 * channel::record_span(channel::kMaxRecordSize);
  const std::uint64_t end = control().tail.load() / kBlock * kBlock;
  // Older pages will soon be written again, and a fence there would leave writers little room.
  const std::uint64_t head = control().head.load();
  const std::uint64_t recent = (head - std::min(head, kRingSize / 2)) / kBlock * kBlock;
  const std::uint64_t start = std::max(std::exchange(freed_until, end), recent);
  if (start >= end || end > head) return;
  ring_fence = start;
  if (control().head.load() + kLongestClaim - start <= kRingSize) {
    const std::uint64_t before_wrap = std::min(end - start, kRingSize - start % kRingSize);
    ::madvise(ring_at(start), before_wrap, MADV_REMOVE);
    ::madvise(ring_at(0), end - start - before_wrap, MADV_REMOVE);
  }
  ring_fence = kNoFence;
}

std::size_t ring_bytes_used() {
  const std::uint64_t tail = control().tail.load();
  return control().head.load() - tail;
}

RecordWriter::RecordWriter(channel::RecordType type, std::size_t size)
    : header_{static_cast<std::uint32_t>(size), type} {
  if (!ring_is_open || size > channel::kMaxRecordSize) return;
  entered_ = true;
  ++ring_writers;
  if (!ring_is_open) return;  // close_ring() may have found no writers just before.
  const std::size_t kept_free = type == channel::RecordType::kAnswer ? 0 : kRoomForAnswers;
  start_ = claim(channel::record_span(size), kRingSize - kept_free);
  if (start_ != nullptr) next_ = start_ + sizeof(header_);
}

RecordWriter::~RecordWriter() {
  if (start_ != nullptr) publish(start_, header_);
  if (entered_) --ring_writers;
}

void RecordWriter::append(const void* bytes, std::size_t size) {
  if (size == 0) return;
  std::memcpy(next_, bytes, size);
  next_ += size;
}

std::int64_t monotonic_time() {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void sleep_milliseconds(long count) {
  const timespec time{.tv_sec = 0, .tv_nsec = count * 1'000'000};
  ::nanosleep(&time, nullptr);
}

channel::JavaFrame pack_frame(const void* method, int bci) {
  constexpr int kNativeMethod = -3;
  std::uint16_t packed = bci == kNativeMethod ? channel::kNativeBci : channel::kUnknownBci;
  if (bci >= 0 && bci < channel::kNativeBci) packed = static_cast<std::uint16_t>(bci);
  return {reinterpret_cast<std::uint64_t>(method), packed};
}

}  // namespace jvmbpf::agent
