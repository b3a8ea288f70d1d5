#include "userspace/sources/perf_copies.h"

#include <bpf/bpf.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <optional>

#include "userspace/sources/raw_sample.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kCopyPage = 4096;  // The walker reads a stack in pieces that end with these.
constexpr std::size_t kPassedCopies = 16;

// A second of samples, as far as the machine's total allows. Each takes the room of a full copy.
std::size_t copy_ring_bytes(Nanos period, std::size_t cpus) {
  constexpr std::size_t kLeast = 1 << 20;
  constexpr std::size_t kMost = 32 << 20;
  constexpr std::size_t kTotal = 256 << 20;
  const std::size_t wanted =
      std::bit_ceil(kPerfCopyBytes * static_cast<std::size_t>(kSecond / period));
  return std::clamp(std::min(wanted, std::bit_floor(kTotal / cpus)), kLeast, kMost);
}

perf_event_attr copy_attributes() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_BPF_OUTPUT;
  attributes.sample_period = 1;
  attributes.sample_type = PERF_SAMPLE_RAW | PERF_SAMPLE_STACK_USER;
  attributes.sample_stack_user = kPerfCopyBytes;
  return attributes;
}

struct Copy {
  std::uint64_t time = 0;
  std::string_view stack;  // From sp to the first page that was not in memory.
};

// The time that BPF gave, the room for the stack, and how much of that is filled.
std::optional<Copy> parse_copy(const PerfRing::Record& record) {
  constexpr std::size_t kTimeAt = 4, kRoomAt = 16, kStackAt = 24;
  const auto word_at = [&](std::size_t offset) {
    std::uint64_t word = 0;
    record.body.copy(reinterpret_cast<char*>(&word), sizeof(word), offset);
    return word;
  };
  if (record.header.type != PERF_RECORD_SAMPLE || record.body.size() < kStackAt) return {};
  const std::string_view room = record.body.substr(kStackAt, word_at(kRoomAt));
  return Copy{word_at(kTimeAt), room.substr(0, word_at(kStackAt + room.size()))};
}

// Puts the stack behind the record's walk_position, in whole pages. A copy that ended by itself
// lacks at most a few bytes of its last one.
void add_stack(std::span<const std::byte> record, const RawSample& sample, std::string_view stack,
               std::vector<std::byte>& out) {
  sample_record header = *sample.header;
  const bool is_full = stack.size() == kPerfCopyBytes;
  const std::size_t below_sp = header.user_sp % kCopyPage;
  const std::size_t end = below_sp + stack.size();
  const std::size_t size = (is_full ? end : end + kCopyPage - 1) / kCopyPage * kCopyPage;
  header.stack_start = header.user_sp - below_sp;
  header.stack_size = static_cast<__u32>(size);
  if (is_full) header.flags |= SAMPLE_COPY_IS_PARTIAL;

  const auto append = [&](std::span<const std::byte> bytes) {
    out.insert(out.end(), bytes.begin(), bytes.end());
  };
  const auto stack_at = static_cast<std::size_t>(sample.stack.data() - record.data());
  out.clear();
  append(record.first(stack_at));
  out.resize(stack_at + below_sp);
  append(std::as_bytes(std::span{stack}));
  out.resize(stack_at + size);
  append(record.first(record.size() - sizeof(header)).subspan(stack_at));
  append(std::as_bytes(std::span{&header, 1}));
}

}  // namespace

Result<void> PerfCopies::follow_online_cpus() {
  TRY_VALUE(cpus, cpu_lifetimes());
  for (auto entry = rings_.begin(); entry != rings_.end();) {
    const bool is_done = !std::ranges::binary_search(cpus, entry->first) && !entry->second.front();
    entry = is_done ? rings_.erase(entry) : std::next(entry);
  }
  for (const CpuLifetime& lifetime : cpus) {
    if (rings_.contains(lifetime)) continue;
    auto ring = PerfRing::open(copy_attributes(), lifetime.cpu,
                               copy_ring_bytes(period_, cpus.size()), wake_);
    if (!ring && ring.error().code() == ENODEV) continue;  // It has just gone offline.
    if (!ring) return ring.error();
    const int event = ring->fd();
    if (bpf_map_update_elem(map_, &lifetime.cpu, &event, BPF_ANY) != 0) {
      return Error::from_errno("cannot give BPF the buffer of CPU", std::to_string(lifetime.cpu));
    }
    rings_.emplace(lifetime, std::move(*ring));
  }
  return {};
}

std::span<const std::byte> PerfCopies::complete(std::span<const std::byte> record) {
  const auto sample = RawSample::parse(record);
  if (!sample || !sample->has(SAMPLE_COPIED_BY_PERF)) return record;
  const std::uint64_t time = sample->header->time;
  const int cpu = sample->header->cpu;
  for (const PassedCopy& passed : passed_) {
    if (passed.time != time || passed.cpu != cpu) continue;
    add_stack(record, *sample, passed.stack, record_);
    return record_;
  }
  for (auto entry = rings_.lower_bound({cpu, 0}); entry != rings_.end() && entry->first.cpu == cpu;
       ++entry) {
    for (PerfRing& ring = entry->second; const auto oldest = ring.front(); ring.pop()) {
      const auto copy = parse_copy(*oldest);
      if (!copy) continue;
      if (copy->time > time) break;
      if (copy->time < time) {
        if (passed_.size() == kPassedCopies) passed_.pop_front();
        passed_.push_back({cpu, copy->time, std::string{copy->stack}});
        continue;
      }
      add_stack(record, *sample, copy->stack, record_);
      ring.pop();
      return record_;
    }
  }
  return record;  // Its walk ends at the first frame.
}

void PerfCopies::drop_before(Nanos time) {
  for (auto& [lifetime, ring] : rings_) {
    for (; const auto oldest = ring.front(); ring.pop()) {
      const auto copy = parse_copy(*oldest);
      if (copy && static_cast<Nanos>(copy->time) >= time) break;
    }
  }
}

std::size_t PerfCopies::memory_bytes() const {
  std::size_t total = 0;
  for (const auto& [lifetime, ring] : rings_) total += ring.memory_bytes();
  return total;
}

}  // namespace jvmbpf
