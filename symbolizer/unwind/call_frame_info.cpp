#include "symbolizer/unwind/call_frame_info.h"

#include <algorithm>
#include <utility>

#include "symbolizer/unwind/cfi_rules.h"

namespace jvmbpf {

std::optional<CallFrameInfo::Row> CallFrameInfo::Table::row_at(ElfAddr address) {
  const RangeIndex::Range* function = functions_.find(address);
  // Real ones are not nested, and going back to an outer one would run its instructions again.
  if (function == nullptr || function->start != functions_.nearest(address).front().start) {
    return std::nullopt;
  }
  if (std::exchange(latest_, function) != function) {
    latest_rows_.clear();
    if (const auto fde = section_.fde_at(function->value)) {
      run_cfi_program(*fde, [&](const CfiState& state, std::uint64_t end) {
        const Cie& cie = *fde->cie;
        latest_rows_.push_back({cie.is_signal_frame ? plain_rule(CFA_SIGNAL)
                                                    : rule_of(state, cie.return_column, is_i386_),
                                ElfAddr{end}});
      });
    }
  }
  const auto row = std::ranges::upper_bound(latest_rows_, address, {}, &Row::end);
  return row != latest_rows_.end() ? std::optional{*row} : std::nullopt;
}

void CallFrameInfo::Table::narrow_gap(ElfAddr address, ElfRange& gap) const {
  for (const RangeIndex::Range& before : functions_.nearest(address)) {
    const ElfAddr start = functions_.start_of(before);
    const ElfAddr end{raw(start) + before.size};
    if (start <= address) gap.start = std::max(gap.start, end <= address ? end : start);
  }
  const auto next = functions_.next_start(address);
  if (next && *next > address) gap.end = std::min(gap.end, *next);
}

CallFrameInfo::CallFrameInfo(const ElfFile& file)
    : file_(file), eh_frame_(file, CfiSection::eh_frame(file)) {}

CallFrameInfo::Table* CallFrameInfo::debug_frame() {
  if (!std::exchange(has_looked_for_debug_frame_, true) &&
      file_.section(".debug_frame") != nullptr) {
    dwarf_ = DwarfFile::open(file_, budget_, DwarfFile::Use::kUnwinding);
    if (dwarf_) debug_frame_.emplace(file_, CfiSection::debug_frame(file_, dwarf_->debug_frame()));
  }
  return debug_frame_ ? &*debug_frame_ : nullptr;
}

std::optional<CallFrameInfo::Row> CallFrameInfo::eh_frame_row(ElfAddr address) {
  return eh_frame_.row_at(address);
}

std::optional<CallFrameInfo::Row> CallFrameInfo::debug_frame_row(ElfAddr address) {
  Table* table = debug_frame();
  return table != nullptr ? table->row_at(address) : std::nullopt;
}

ElfRange CallFrameInfo::gap_around(ElfAddr address, ElfRange within) {
  eh_frame_.narrow_gap(address, within);
  if (const Table* table = debug_frame()) table->narrow_gap(address, within);
  return within;
}

}  // namespace jvmbpf
