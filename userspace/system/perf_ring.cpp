#include "userspace/system/perf_ring.h"

#include <sys/epoll.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <utility>

#include "userspace/system/perf_event.h"

namespace jvmbpf {

Result<PerfRing> PerfRing::open(perf_event_attr attributes, int cpu, std::size_t data_bytes,
                                const Fd& epoll) {
  attributes.watermark = 1;
  attributes.wakeup_watermark = static_cast<__u32>(data_bytes / 4);
  TRY_VALUE(event, open_cpu_event(attributes, cpu));
  const std::size_t size = static_cast<std::size_t>(::getpagesize()) + data_bytes;
  auto memory = MappedMemory::map(event.get(), size, PROT_READ | PROT_WRITE);
  if (!memory) {
    const Error error = memory.error().with_context("perf's buffer of CPU " + std::to_string(cpu));
    return error.code() == EPERM ? error.with_hint("that takes CAP_IPC_LOCK, or a higher ulimit -l")
                                 : error;
  }
  epoll_event interest{.events = EPOLLIN};
  ::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, event.get(), &interest);
  return PerfRing{std::move(event), std::move(*memory)};
}

std::optional<PerfRing::Record> PerfRing::front() {
  auto& control = *memory_.data<perf_event_mmap_page>();
  const std::uint64_t head = std::atomic_ref{control.data_head}.load(std::memory_order_acquire);
  if (head == control.data_tail) return std::nullopt;
  const std::string_view ring{memory_.data<char>() + control.data_offset, control.data_size};
  const std::size_t start = control.data_tail % ring.size();
  perf_event_header header{};  // Records are whole words, so a header never wraps.
  std::memcpy(&header, &ring[start], sizeof(header));
  front_bytes_ = header.size;
  std::string_view bytes = ring.substr(start, header.size);
  if (bytes.size() < header.size) {
    bytes = unwrapped_.assign(bytes).append(ring.substr(0, header.size - bytes.size()));
  }
  return Record{header, bytes.substr(sizeof(header))};
}

void PerfRing::pop() {
  auto& tail = memory_.data<perf_event_mmap_page>()->data_tail;
  std::atomic_ref{tail}.store(tail + std::exchange(front_bytes_, 0), std::memory_order_release);
}

}  // namespace jvmbpf
