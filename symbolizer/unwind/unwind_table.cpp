#include "symbolizer/unwind/unwind_table.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

namespace jvmbpf {
namespace {

using CfiFrame = std::unique_ptr<Dwarf_Frame, DeleteWith<::free>>;
using Expression = std::span<const Dwarf_Op>;

CfiFrame cfi_frame_at(Dwarf_CFI* cfi, ElfAddr address) {
  Dwarf_Frame* frame = nullptr;
  if (cfi == nullptr || dwarf_cfi_addrframe(cfi, raw(address), &frame) != 0) return nullptr;
  return CfiFrame{frame};
}

constexpr unwind_rule plain_rule(cfa_rule cfa) {
  return {.cfa = static_cast<__u8>(cfa), .return_register = NO_REGISTER};
}

struct RegisterPlusOffset {
  std::uint64_t number;
  std::int64_t offset;
};

std::optional<RegisterPlusOffset> as_register_plus_offset(const Dwarf_Op& op) {
  if (op.atom == DW_OP_bregx) return {{op.number, static_cast<std::int64_t>(op.number2)}};
  if (op.atom < DW_OP_breg0 || op.atom > DW_OP_breg31) return std::nullopt;
  return {
      {static_cast<std::uint64_t>(op.atom - DW_OP_breg0), static_cast<std::int64_t>(op.number)}};
}

// sp + 8 + ((pc & 15) >= N) * 8, which linkers write for a whole PLT.
bool is_plt_expression(Expression ops) {
  return ops.size() == 9 && ops[1].atom == DW_OP_breg16 && ops[2].atom == DW_OP_lit15 &&
         ops[3].atom == DW_OP_and && ops[5].atom == DW_OP_ge && ops[7].atom == DW_OP_shl;
}

bool read_cfa(Dwarf_Frame* frame, unwind_rule& rule) {
  Dwarf_Op* first = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(frame, &first, &count) != 0 || count == 0) return false;
  const Expression ops{first, count};
  const auto base = as_register_plus_offset(ops[0]);
  if (!base || base->number >= USER_REGISTERS || !std::in_range<__s32>(base->offset)) return false;
  rule.cfa_register = static_cast<__u8>(base->number);
  rule.cfa_offset = static_cast<__s32>(base->offset);
  if (ops.size() == 1) {
    rule.cfa = CFA_REGISTER;
  } else if (is_plt_expression(ops)) {
    rule.cfa = CFA_PLT;
    rule.cfa_addend = static_cast<__s16>(ops[4].atom - DW_OP_lit0);
  } else if (ops.size() <= 3 && ops[1].atom == DW_OP_deref) {
    rule.cfa = CFA_INDIRECT;
    if (ops.size() == 2) return true;
    if (ops[2].atom != DW_OP_plus_uconst || !std::in_range<__s16>(ops[2].number)) return false;
    rule.cfa_addend = static_cast<__s16>(ops[2].number);
  } else {
    return false;
  }
  return true;
}

// Where the caller's value of a register is.
struct SavedAt {
  enum { kUndefined, kUnchanged, kCfa, kFramePointer, kRegister, kElsewhere } place;
  __s16 value = 0;  // An offset, or the register's number.
};

SavedAt saved_at(Dwarf_Frame* frame, int number) {
  std::array<Dwarf_Op, 3> storage{};
  Dwarf_Op* first = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_register(frame, number, storage.data(), &first, &count) != 0) {
    return {SavedAt::kElsewhere};
  }
  if (count == 0) return {first == nullptr ? SavedAt::kUnchanged : SavedAt::kUndefined};
  const Dwarf_Op& last = first[count - 1];
  const auto value = static_cast<std::int64_t>(last.number);
  if (count > 2 || !std::in_range<__s16>(value)) return {SavedAt::kElsewhere};
  const auto small = static_cast<__s16>(value);
  if (last.atom == DW_OP_plus_uconst && first->atom == DW_OP_call_frame_cfa) {
    return {SavedAt::kCfa, small};
  }
  if (last.atom == DW_OP_breg6) return {SavedAt::kFramePointer, small};
  if (last.atom == DW_OP_regx && last.number < USER_REGISTERS) return {SavedAt::kRegister, small};
  return {SavedAt::kElsewhere};
}

unwind_rule rule_of(Dwarf_Frame* frame, int return_column) {
  const SavedAt return_address = saved_at(frame, return_column);
  if (return_address.place == SavedAt::kUndefined) return plain_rule(CFA_ROOT);
  unwind_rule rule = plain_rule(CFA_UNSUPPORTED);
  if (!read_cfa(frame, rule)) return plain_rule(CFA_UNSUPPORTED);

  if (return_address.place == SavedAt::kRegister) {
    rule.return_register = static_cast<__u8>(return_address.value);
  } else if (return_address.place != SavedAt::kCfa || return_address.value != -8) {
    return plain_rule(CFA_UNSUPPORTED);
  }
  const SavedAt fp = saved_at(frame, REG_BP);
  if (fp.place == SavedAt::kRegister || fp.place == SavedAt::kElsewhere) {
    return plain_rule(CFA_UNSUPPORTED);
  }
  rule.fp_offset = fp.value;
  rule.fp_from_fp = fp.place == SavedAt::kFramePointer;
  if (const SavedAt bx = saved_at(frame, REG_BX); bx.place == SavedAt::kCfa) {
    rule.bx_offset = bx.value;
  }
  return rule;
}

}  // namespace

UnwindTable::UnwindTable(ElfFile file)
    : file_(std::move(file)), cfi_(dwarf_getcfi_elf(file_.get())), go_(GoTable::find(file_)) {}

// The `_start` of ld.so and of musl has no table. It ends where the next table begins.
bool UnwindTable::is_entry_code(ElfAddr address) const {
  constexpr std::uint64_t kLongestEntryCode = 96;
  const std::uint64_t entry = raw(file_.entry());
  if (entry == 0 || raw(address) - entry >= kLongestEntryCode || !cfi_) return false;
  for (std::uint64_t at = entry; at < raw(address); ++at) {
    if (cfi_frame_at(cfi_.get(), ElfAddr{at})) return false;
  }
  return true;
}

// Go keeps frame pointers, but not in leaf functions, where following them would skip the caller.
std::optional<UnwindTable::Range> UnwindTable::go_range_at(ElfAddr address) const {
  const auto function = go_ ? go_->function_at(address) : std::nullopt;
  if (!function) return std::nullopt;
  const GoTable::FrameSizes sizes = go_->frame_sizes(*function);
  const auto step =
      std::ranges::upper_bound(sizes.steps, address, {}, &GoTable::FrameSizes::Step::end);
  unwind_rule rule = plain_rule(CFA_NO_TABLE);
  if (step == sizes.steps.end()) return Range{rule, 16 - raw(address) % 16};  // Padding.
  if (sizes.is_first_frame || (sizes.switches_stacks && step->size == 0)) {
    rule.cfa = CFA_ROOT;  // With no frame of its own, it leaves no way back to the other stack.
  } else if (step->size >= 0 && step->size < INT32_MAX - 8) {
    rule.cfa = sizes.switches_stacks ? CFA_OTHER_STACK : CFA_REGISTER;
    rule.cfa_register = sizes.switches_stacks ? REG_BP : REG_SP;
    rule.cfa_offset = sizes.switches_stacks ? 16 : step->size + 8;
    rule.fp_offset = step->size == 0 ? 0 : -16;
  }
  return Range{rule, raw(step->end) - raw(address)};
}

UnwindTable::Range UnwindTable::range_at(FileOffset offset) const {
  const auto address = file_.to_elf_addr(offset);
  if (!address) return {plain_rule(CFA_NO_TABLE), 1};
  const CfiFrame frame = cfi_frame_at(cfi_.get(), *address);
  if (const auto in_go = frame ? std::nullopt : go_range_at(*address)) return *in_go;
  if (!frame) return {plain_rule(is_entry_code(*address) ? CFA_ROOT : CFA_NO_TABLE), 1};
  Dwarf_Addr end = 0;
  bool is_signal = false;
  const int return_column = dwarf_frame_info(frame.get(), nullptr, &end, &is_signal);
  return {is_signal ? plain_rule(CFA_SIGNAL) : rule_of(frame.get(), return_column),
          end > raw(*address) ? end - raw(*address) : 1};
}

std::vector<UnwindRow> UnwindTable::compile_chunk(std::uint32_t chunk) const {
  if (!cfi_ && !go_) return {{0, plain_rule(CFA_NO_TABLE)}};
  std::vector<UnwindRow> rows;
  const std::uint64_t start = std::uint64_t{chunk} << CHUNK_SHIFT;
  for (std::uint64_t offset = 0; offset < CHUNK_BYTES;) {
    const Range range = range_at(FileOffset{start + offset});
    if (rows.empty() || std::memcmp(&rows.back().rule, &range.rule, sizeof(unwind_rule)) != 0) {
      rows.push_back({static_cast<std::uint16_t>(offset), range.rule});
    }
    offset += std::min<std::uint64_t>(range.length, CHUNK_BYTES);
  }
  return rows;
}

}  // namespace jvmbpf
