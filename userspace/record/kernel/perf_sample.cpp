#include "userspace/record/kernel/perf_sample.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "symbolizer/unwind/host_walker.h"
#include "userspace/record/kernel/perf_registers.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kWordBytes = sizeof(std::uint64_t);
constexpr std::size_t kCopyPage = 4096;  // The walker reads a stack in pieces that end with these.

// Takes a record's fields in order. Past its end they are empty or 0.
class PerfFields {
 public:
  explicit PerfFields(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::uint64_t size) {
    is_whole_ &= size <= rest_.size();
    const std::string_view field = rest_.substr(0, size);
    rest_.remove_prefix(field.size());
    return field;
  }
  template <typename T>
  T value() {
    T field{};
    bytes(sizeof(T)).copy(reinterpret_cast<char*>(&field), sizeof(T));
    return field;
  }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool is_whole() const { return is_whole_; }

 private:
  std::string_view rest_;
  bool is_whole_ = true;
};

// perf writes those of the mask, in the order of their numbers.
std::uint64_t perf_register(std::string_view registers, int number) {
  const int index = std::popcount(kPerfRegisterMask & ((std::uint64_t{1} << number) - 1));
  return PerfFields{registers.substr(index * kWordBytes)}.value<std::uint64_t>();
}

template <typename T>
void append_object(std::vector<std::byte>& out, const T& object) {
  const auto bytes = std::as_bytes(std::span{&object, 1});
  out.insert(out.end(), bytes.begin(), bytes.end());
}

void append_position_and_stack(const PerfSample& sample, sample_record& header,
                               std::vector<std::byte>& out) {
  std::array<__u64, USER_REGISTERS> registers{};
  static_assert(kPerfRegisters.size() == USER_REGISTERS);
  std::ranges::transform(kPerfRegisters, registers.begin(),
                         [&](int number) { return perf_register(sample.registers, number); });
  append_object(out, position_at(VirtAddr{header.user_ip}, registers, 0));

  // Whole pages. A copy that ended by itself lacks at most a few bytes of its last one.
  const bool is_full = sample.stack.size() == kPerfCopyBytes;
  const std::size_t below_sp = header.user_sp % kCopyPage;
  const std::size_t end = below_sp + sample.stack.size();
  const std::size_t size = (is_full ? end : end + kCopyPage - 1) / kCopyPage * kCopyPage;
  const std::size_t start = out.size();
  out.resize(start + size);
  sample.stack.copy(reinterpret_cast<char*>(out.data() + start + below_sp), size - below_sp);
  header.stack_start = header.user_sp - below_sp;
  header.stack_size = static_cast<__u32>(size);
  header.flags |= SAMPLE_HAS_STACK | SAMPLE_COPIED_BY_PERF | (is_full ? SAMPLE_COPY_IS_PARTIAL : 0);
}

}  // namespace

perf_event_attr PerfSample::attributes() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_BPF_OUTPUT;
  attributes.sample_period = 1;
  attributes.sample_type =
      PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.exclude_callchain_user = 1;
  attributes.sample_regs_user = kPerfRegisterMask;
  attributes.sample_stack_user = kPerfCopyBytes;
  return attributes;
}

std::optional<PerfSample> PerfSample::parse(std::string_view body) {
  PerfSample sample;
  PerfFields fields{body};
  sample.call_chain = fields.bytes(fields.value<std::uint64_t>() * kWordBytes);
  PerfFields ours{fields.bytes(fields.value<std::uint32_t>())};
  sample.header = ours.value<sample_record>();
  sample.abi = fields.value<std::uint64_t>();
  if (sample.abi != PERF_SAMPLE_REGS_ABI_NONE) {
    sample.registers = fields.bytes(std::popcount(kPerfRegisterMask) * kWordBytes);
  }
  const std::string_view room = fields.bytes(fields.value<std::uint64_t>());
  if (!room.empty()) sample.stack = room.substr(0, fields.value<std::uint64_t>());
  return fields.is_whole() && ours.is_whole() ? std::optional{sample} : std::nullopt;
}

void PerfSample::write_record(std::vector<std::byte>& out) const {
  out.clear();
  sample_record record = header;
  for (PerfFields chain{call_chain}; !chain.at_end() && record.kernel_depth < MAX_KERNEL_FRAMES;) {
    const auto address = chain.value<std::uint64_t>();
    if (address >= PERF_CONTEXT_MAX) continue;  // It says whose addresses follow.
    append_object(out, address);
    ++record.kernel_depth;
  }
  if (!registers.empty()) {
    record.user_ip = perf_register(registers, kPerfPc);
    record.user_sp = perf_register(registers, kPerfSp);
  }
  // The kernel's workers inside a process, such as io_uring's, have never been in user mode.
  if (record.user_ip == 0 || (record.flags & SAMPLE_KERNEL_ONLY) != 0) {
    record.flags |= SAMPLE_KERNEL_ONLY;
    record.stop = STOP_ROOT;
  } else if (abi != PERF_SAMPLE_REGS_ABI_64) {
    record.stop = STOP_UNSUPPORTED_RULE;
  } else {
    append_position_and_stack(*this, record, out);
  }
  append_object(out, record);
}

}  // namespace jvmbpf
