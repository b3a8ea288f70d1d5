#include "userspace/system/sideband.h"

#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>

#include "base/clock.h"

namespace jvmbpf {
namespace {

// The records' layouts, from linux/perf_event.h. A name follows each that has one.
struct MmapBody {
  std::uint32_t pid, tid;
  std::uint64_t start, size, offset;
  std::uint32_t major, minor;
  std::uint64_t inode, inode_generation;
  std::uint32_t protection, flags;
};
struct CommBody {
  std::uint32_t pid, tid;
};
struct TaskBody {
  std::uint32_t pid, parent_pid, tid, parent_tid;
};
struct KsymbolBody {
  std::uint64_t start;
  std::uint32_t size;
  std::uint16_t type, flags;
};

template <typename Body>
std::pair<Body, std::string_view> split_record(std::string_view bytes) {
  Body body{};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&body), sizeof(body)));
  return {body, bytes.substr(0, bytes.find('\0'))};
}

std::optional<SidebandEvent> decode_record(const perf_event_header& header,
                                           std::string_view bytes) {
  using Event = SidebandEvent;
  Nanos time = 0;
  if (bytes.size() < sizeof(time)) return std::nullopt;
  std::memcpy(&time, bytes.data() + bytes.size() - sizeof(time), sizeof(time));
  // Tasks outside our PID namespace have the pid 0.
  switch (header.type) {
    case PERF_RECORD_MMAP2: {
      const auto [body, path] = split_record<MmapBody>(bytes);
      if (body.pid == 0) return std::nullopt;
      return Event{time, Pid{body.pid},
                   MappedRange{VirtAddr{body.start}, VirtAddr{body.start + body.size},
                               FileOffset{body.inode == 0 ? 0 : body.offset}, body.inode,
                               std::string{without_deleted_suffix(path)}}};
    }
    case PERF_RECORD_COMM: {
      const auto [body, name] = split_record<CommBody>(bytes);
      if (body.pid == 0 || body.pid != body.tid) return std::nullopt;
      const bool by_exec = (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
      return Event{time, Pid{body.pid}, Event::Renamed{std::string{name}, by_exec}};
    }
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
      const TaskBody body = split_record<TaskBody>(bytes).first;
      if (body.pid == 0 || body.pid != body.tid) return std::nullopt;
      if (header.type == PERF_RECORD_EXIT) return Event{time, Pid{body.pid}, Event::Exited{}};
      return Event{time, Pid{body.pid}, Event::Forked{Pid{body.parent_pid}}};
    }
    case PERF_RECORD_KSYMBOL: {
      const auto [body, name] = split_record<KsymbolBody>(bytes);
      const bool removed = (body.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0;
      return Event{
          time, Pid{},
          Event::KernelCode{VirtAddr{body.start}, removed ? 0 : body.size, std::string{name}}};
    }
    case PERF_RECORD_LOST:
      return Event{time, Pid{}, Event::EventsLost{}};
    default:
      return std::nullopt;
  }
}

}  // namespace

Result<Sideband> Sideband::open() {
  Sideband sideband;
  sideband.epoll_ = Fd{::epoll_create1(EPOLL_CLOEXEC)};
  if (!sideband.epoll_) return Error::from_errno("cannot create an epoll set");
  TRY(sideband.follow_online_cpus());
  return sideband;
}

Result<std::vector<int>> Sideband::follow_online_cpus() {
  TRY_VALUE(cpus, cpu_lifetimes());
  // A process that starts takes about 1 KB.
  const std::size_t data_bytes = cpus.size() <= 16 ? 512 << 10 : 128 << 10;
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.sample_type = PERF_SAMPLE_TIME;
  attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = 1;
  attributes.task = attributes.ksymbol = 1;

  const bool is_first_call = buffers_.empty();
  for (auto& [lifetime, ring] : buffers_) read_buffer(ring);
  std::erase_if(buffers_,
                [&](const auto& entry) { return !std::ranges::binary_search(cpus, entry.first); });
  std::vector<int> arrived;
  for (const CpuLifetime& lifetime : cpus) {
    if (buffers_.contains(lifetime)) continue;
    auto ring = PerfRing::open(attributes, lifetime.cpu, data_bytes, epoll_);
    if (!ring && ring.error().code() == ENODEV) continue;  // It has just gone offline.
    if (!ring) return ring.error();
    buffers_.emplace(lifetime, std::move(*ring));
    if (!is_first_call) arrived.push_back(lifetime.cpu);
  }
  // Processes have run there unseen.
  if (!arrived.empty()) pending_.push_back({now(), Pid{}, SidebandEvent::EventsLost{}});
  return arrived;
}

void Sideband::read_buffer(PerfRing& ring) {
  while (const auto record = ring.front()) {
    if (auto event = decode_record(record->header, record->body)) {
      pending_.push_back(std::move(*event));
    }
    ring.pop();
  }
}

std::vector<SidebandEvent> Sideband::drain() {
  // A later event may depend on one that reached a buffer after we had read it.
  const Nanos horizon = now();
  for (auto& [lifetime, ring] : buffers_) read_buffer(ring);
  std::ranges::stable_sort(pending_, {}, &SidebandEvent::time);
  const auto later = std::ranges::upper_bound(pending_, horizon, {}, &SidebandEvent::time);
  std::vector<SidebandEvent> events{std::move_iterator{pending_.begin()},
                                    std::move_iterator{later}};
  pending_.erase(pending_.begin(), later);
  return events;
}

}  // namespace jvmbpf
