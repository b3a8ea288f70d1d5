#include "symbolizer/unwind/unwind_table.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "symbolizer/unwind/cfi_rules.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kMostPadding = 16;
// Functions tell of each other, so rules that are worked out for less code are more often wrong.
constexpr std::uint64_t kDerivedSpan = 32 << 10;

void append_row(std::vector<UnwindRow>& rows, std::uint64_t offset, const unwind_rule& rule) {
  if (rows.empty() || std::memcmp(&rows.back().rule, &rule, sizeof(rule)) != 0) {
    rows.push_back({static_cast<std::uint32_t>(offset), rule});
  }
}

}  // namespace

UnwindTable::UnwindTable(ElfFile file) : file_(std::move(file)), cfi_(file_) {
  const auto add = [&](std::uint64_t offset, std::uint64_t address, std::uint64_t size) {
    constexpr std::uint64_t kLimit = std::uint64_t{1} << 62;
    if (size == 0 || std::max({offset, address, size}) >= kLimit) return;
    code_.push_back({FileOffset{offset}, {ElfAddr{address}, ElfAddr{address + size}}});
  };
  // An executable segment can hold constants too, so sections tell better.
  for (const auto& [name, section] : file_.sections()) {
    if ((section.sh_flags & SHF_EXECINSTR) == 0 || section.sh_type == SHT_NOBITS) continue;
    add(section.sh_offset, section.sh_addr, section.sh_size);
  }
  if (code_.empty()) {
    for (const Elf64_Phdr& segment : file_.segments()) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
      add(segment.p_offset, segment.p_vaddr, segment.p_filesz);
    }
  }
  std::ranges::sort(code_, {}, &Code::offset);
  if (auto table = GoTable::find(file_)) go_.emplace(file_, *table);
}

// Padding follows most functions, so this reads ahead to spare each a system call.
std::string_view UnwindTable::bytes_at(ElfRange wanted, ElfRange code) {
  if (wanted.start < bytes_start_ || raw(wanted.end) > raw(bytes_start_) + bytes_.size()) {
    const std::uint64_t end =
        std::max(raw(wanted.end), std::min(raw(wanted.start) + CHUNK_BYTES, raw(code.end)));
    bytes_start_ = wanted.start;
    bytes_.resize(end - raw(wanted.start));
    const auto offset = file_.to_file_offset(wanted.start);
    if (!offset || !file_.read(*offset, bytes_.data(), bytes_.size())) {
      bytes_.clear();
      return {};
    }
  }
  return std::string_view{bytes_}.substr(raw(wanted.start) - raw(bytes_start_),
                                         raw(wanted.end) - raw(wanted.start));
}

std::vector<UnwindRow> UnwindTable::derive(ElfRange wanted, ElfRange gap, ElfRange code) {
  const std::uint64_t before =
      std::min(raw(wanted.start) - raw(gap.start), UntabledCode::kBytesBefore);
  const std::uint64_t first = raw(wanted.start) - before;
  // Padding belongs to what follows it, which may be a signal trampoline.
  const std::uint64_t last = std::min(
      {raw(wanted.end) + UntabledCode::kBytesAfter, raw(gap.end) + kMostPadding, raw(code.end)});
  const std::string_view bytes = bytes_at({ElfAddr{first}, ElfAddr{last}}, code);
  if (bytes.empty()) return {{0, plain_rule(CFA_UNKNOWN)}};
  UntabledCode untabled{.bytes = bytes, .is_32_bit = file_.machine() == EM_386};
  if (first == raw(gap.start)) untabled.start = UntabledCode::Start::kBetweenFunctions;
  if (raw(file_.entry()) >= first && file_.entry() < wanted.end) {
    untabled.program_entry = raw(file_.entry()) - first;
  }
  std::vector<UnwindRow> rows = derive_rules(untabled, before, raw(wanted.end) - first);
  for (UnwindRow& row : rows) row.offset -= before;
  return rows;
}

ElfAddr UnwindTable::derived_rows_at(ElfAddr address, ElfAddr limit, ElfRange gap, ElfRange code,
                                     std::vector<UnwindRow>& rows) {
  constexpr std::size_t kMostKeptSpans = 64;
  const ElfAddr end = std::min(limit, gap.end);
  if (raw(gap.end) - raw(gap.start) <= kMostPadding) {
    rows = derive({address, end}, gap, code);
    return end;
  }
  const std::uint64_t within =
      raw(file_.to_file_offset(address).value_or(FileOffset{})) % kDerivedSpan;
  const ElfRange span{
      ElfAddr{raw(address) - std::min(within, raw(address) - raw(gap.start))},
      std::max(end, std::min(ElfAddr{raw(address) - within + kDerivedSpan}, gap.end))};
  if (derived_spans_.size() >= kMostKeptSpans) derived_spans_.clear();
  std::vector<UnwindRow>& all = derived_spans_[{span.start, span.end}];
  if (all.empty()) all = derive(span, gap, code);
  const auto skipped = static_cast<std::uint32_t>(raw(address) - raw(span.start));
  rows.assign(std::prev(std::ranges::upper_bound(all, skipped, {}, &UnwindRow::offset)), all.end());
  for (UnwindRow& row : rows) row.offset -= std::min(row.offset, skipped);
  return end;
}

ElfAddr UnwindTable::rows_at(ElfAddr address, ElfAddr limit, ElfRange code,
                             std::vector<UnwindRow>& rows) {
  auto row = cfi_.eh_frame_row(address);
  if (!row && go_) {
    if (const auto end = go_->rows_at(address, rows)) return *end;
  }
  if (!row) row = cfi_.debug_frame_row(address);
  if (!row) {
    const ElfRange gap = cfi_.gap_around(address, code);
    return derived_rows_at(address, limit, go_ ? go_->outside(address, gap) : gap, code, rows);
  }
  // i386 has two layouts of signal frame, and only the instructions say which.
  if (row->rule.cfa == CFA_SIGNAL && file_.machine() == EM_386) {
    return derived_rows_at(address, limit, {address, row->end}, code, rows);
  }
  if (file_.machine() == EM_386 && row->rule.cfa == CFA_REGISTER && row->rule.cfa_offset == 4) {
    // glibc's i386 assembly, such as memcpy, pushes without saying so in its table.
    const ElfRange function = cfi_.gap_around(address, code);
    if (function.start == address && raw(row->end) + kMostPadding > raw(function.end)) {
      const ElfAddr end = derived_rows_at(address, limit, {address, row->end}, code, rows);
      for (UnwindRow& each : rows) {
        if (each.rule.cfa != CFA_REGISTER) each.rule = row->rule;
      }
      return end;
    }
  }
  rows.push_back({0, row->rule});
  // During a signal trampoline's system call, the pc is past its end.
  const bool reaches_on = row->rule.cfa == CFA_SIGNAL && !cfi_.eh_frame_row(row->end);
  return ElfAddr{raw(row->end) + (reaches_on ? 1 : 0)};
}

std::vector<UnwindRow> UnwindTable::compile_chunk(std::uint32_t chunk) {
  const std::uint64_t start = std::uint64_t{chunk} << CHUNK_SHIFT;
  std::vector<UnwindRow> rows, more;
  std::uint64_t done = 0;
  for (const auto& [offset, range] : code_) {
    const std::uint64_t size = raw(range.end) - raw(range.start);
    if (raw(offset) >= start + CHUNK_BYTES || raw(offset) + size <= start + done) continue;
    if (raw(offset) > start + done) {
      append_row(rows, done, plain_rule(CFA_UNKNOWN));
      done = raw(offset) - start;
    }
    const std::uint64_t to_address = raw(range.start) + start - raw(offset);
    const std::uint64_t end = std::min<std::uint64_t>(CHUNK_BYTES, raw(offset) + size - start);
    while (done < end) {
      more.clear();
      const ElfAddr address{to_address + done};
      const ElfAddr reached = rows_at(address, ElfAddr{to_address + end}, range, more);
      const std::uint64_t length = std::min(raw(reached) - raw(address), end - done);
      for (const UnwindRow& row : more) {
        if (row.offset < length) append_row(rows, done + row.offset, row.rule);
      }
      done += length;
    }
  }
  if (done < CHUNK_BYTES) append_row(rows, done, plain_rule(CFA_UNKNOWN));
  std::string{}.swap(bytes_);
  return rows;
}

// The host can't finish a walk that began on Go's system stack, since the goroutine has moved on.
std::vector<std::uint32_t> UnwindTable::chunks_needed_ahead() {
  std::vector<std::uint32_t> chunks;
  const auto runtime = go_ ? go_->runtime_code() : std::nullopt;
  const auto first = runtime ? file_.to_file_offset(runtime->start) : std::nullopt;
  if (!first) return chunks;
  const std::uint64_t last = raw(*first) + raw(runtime->end) - raw(runtime->start);
  for (std::uint64_t chunk = raw(*first) >> CHUNK_SHIFT; chunk <= last >> CHUNK_SHIFT; ++chunk) {
    chunks.push_back(static_cast<std::uint32_t>(chunk));
  }
  return chunks;
}

unwind_rule UnwindTable::rule_at(FileOffset offset) {
  constexpr std::size_t kMostKeptChunks = (8 << 20) / CHUNK_BYTES;
  const auto chunk = static_cast<std::uint32_t>(raw(offset) >> CHUNK_SHIFT);
  if (kept_chunks_.size() > kMostKeptChunks) kept_chunks_.clear();
  std::vector<UnwindRow>& rows = kept_chunks_[chunk];
  if (rows.empty()) rows = compile_chunk(chunk);
  const auto after =
      std::ranges::upper_bound(rows, raw(offset) % CHUNK_BYTES, {}, &UnwindRow::offset);
  return std::prev(after)->rule;
}

}  // namespace jvmbpf
