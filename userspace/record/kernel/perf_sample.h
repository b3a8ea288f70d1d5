#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "bpf/sampler_abi.h"

namespace jvmbpf {

// A whole record of perf's must stay below 64 KB.
constexpr std::size_t kPerfCopyBytes = 60 << 10;

// A record of copy_filter.bpf.c, with what perf has added. It borrows the record's bytes.
struct PerfSample {
  // Of an event that has such records.
  static perf_event_attr attributes();
  static std::optional<PerfSample> parse(std::string_view body);

  // Makes of it the record that the BPF walker sends when it can't take the first step.
  void write_record(std::vector<std::byte>& out) const;

  sample_record header{};
  std::string_view call_chain;
  std::uint64_t abi = PERF_SAMPLE_REGS_ABI_NONE;
  std::string_view registers;
  std::string_view stack;  // From sp to the first page that was not in memory.
};

}  // namespace jvmbpf
