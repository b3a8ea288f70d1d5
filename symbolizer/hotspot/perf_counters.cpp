#include "symbolizer/hotspot/perf_counters.h"

#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {

std::uint64_t find_perf_counter(const VmStructs& vm, const Memory& memory, std::string_view name) {
  constexpr std::uint32_t kFirstEntry = 24, kEntryName = 4, kEntryData = 16, kEntryHeader = 20;
  const auto start = vm.static_value<std::uint64_t>(memory, {"PerfMemory::_start"}).value_or(0);
  const auto top = vm.static_value<std::uint64_t>(memory, {"PerfMemory::_top"}).value_or(0);
  const VmBytes data{memory, start, top - start};
  for (std::uint64_t entry = data.at<std::uint32_t>(kFirstEntry);;) {
    const auto length = data.at<std::uint32_t>(entry);
    const std::uint64_t text = entry + data.at<std::uint32_t>(entry + kEntryName);
    if (length < kEntryHeader || text >= data.view().size()) return 0;
    if (data.view().substr(text).starts_with(name) && data.at<char>(text + name.size()) == 0) {
      return start + entry + data.at<std::uint32_t>(entry + kEntryData);
    }
    entry += length;
  }
}

}  // namespace jvmbpf
