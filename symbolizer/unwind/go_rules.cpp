#include "symbolizer/unwind/go_rules.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "symbolizer/unwind/cfi_rules.h"

namespace jvmbpf {
namespace {

enum class GoRole {
  kOrdinary,
  kFirstFrame,
  kSignalHandler,
  kSignalReturn,
  kScheduler,
  kPreemption,
  kMovesSp,  // In ways that the frame sizes don't show.
  kResume,
  kCall,
  kYield,
  kCallback,
};

// Before 1.17, only their names mark the first frames and the functions that move sp.
GoRole go_role_of(std::string_view name, const GoTable::FrameSizes& sizes) {
  using enum GoRole;
  static constexpr std::pair<std::string_view, GoRole> kRoles[] = {
      {"goexit", kFirstFrame},
      {"mstart", kFirstFrame},
      {"rt0_go", kFirstFrame},
      {"sigtramp", kSignalHandler},
      {"sigreturn", kSignalReturn},
      {"sigreturn__sigaction", kSignalReturn},
      {"schedule", kScheduler},
      {"execute", kScheduler},
      {"asyncPreempt", kPreemption},
      {"gogo", kResume},
      {"systemstack", kCall},
      {"asmcgocall", kCall},
      {"mcall", kYield},
      {"morestack", kYield},
      {"cgocallback_gofunc", kCallback},  // Before 1.16, where cgocallback only calls it.
      {"cgocallback", kCallback},
      {"nanotime", kMovesSp},
      {"nanotime1", kMovesSp},
      {"walltime", kMovesSp},
      {"walltime1", kMovesSp},
      {"clone", kMovesSp},
      {"jmpdefer", kMovesSp},
      {"sigfwd", kMovesSp},
      {"callCgoSigaction", kMovesSp},
      {"callCgoMmap", kMovesSp},
      {"callCgoMunmap", kMovesSp},
      {"crosscall2", kMovesSp}};
  if (name.starts_with("runtime.")) name.remove_prefix(name.find('.') + 1);
  const auto* found = std::ranges::find(kRoles, name, &std::pair<std::string_view, GoRole>::first);
  if (found != std::end(kRoles)) return found->second;
  return sizes.is_first_frame ? kFirstFrame : sizes.switches_stacks ? kMovesSp : kOrdinary;
}

// What systemstack's x86-64 instructions show of the runtime's structures. All 0 if they are not as
// in any release from 1.8 on. The patterns are instructions up to their operand.
unwind_rule read_go_offsets(std::string_view code) {
  using namespace std::string_view_literals;
  const auto operand = [&]<typename T>(std::string_view pattern, T value) -> std::optional<__s16> {
    const std::size_t at = code.find(pattern);
    if (at == std::string_view::npos || code.size() - at < pattern.size() + sizeof(T)) return {};
    std::memcpy(&value, &code[at + pattern.size()], sizeof(T));
    return std::in_range<__s16>(value) ? std::optional{static_cast<__s16>(value)} : std::nullopt;
  };
  auto g = operand("\x64\x48\x8b\x04\x25"sv, std::int32_t{});  // mov %fs:G, %rax
  if (!g) g = operand("\x48\xc7\xc1"sv, std::int32_t{});       // mov $G, %rcx
  // mov 48(%rax), %rbx; mov CURG(%rbx), %rax
  const auto curg = operand("\x48\x8b\x58\x30\x48\x8b\x83"sv, std::int32_t{});
  const auto sched = operand("\x48\x8b\x60"sv, std::int8_t{});  // mov SCHED(%rax), %rsp
  if (!g || !curg || !sched) return {};
  return {.cfa_addend = *curg, .bx_offset = *sched, .return_offset = *g};
}

const UnwindRow& row_holding(const std::vector<UnwindRow>& rows, std::uint64_t offset) {
  return *std::prev(std::ranges::upper_bound(rows, offset, {}, &UnwindRow::offset));
}

}  // namespace

GoRules::GoRules(const ElfFile& file, const GoTable& table)
    : file_(file), table_(table), system_stack_(table.function_named("runtime.systemstack")) {
  if (system_stack_ && file.machine() == EM_X86_64) {
    runtime_offsets_ = read_go_offsets(code_of(*system_stack_));
  }
}

std::string GoRules::code_of(const GoTable::Function& function) const {
  constexpr std::uint64_t kLongestAssembly = 8192;
  std::string code(std::min(raw(function.end) - raw(function.start), kLongestAssembly), '\0');
  const auto offset = file_.to_file_offset(function.start);
  if (!offset || !file_.read(*offset, code.data(), code.size())) code.assign(code.size(), '\xcc');
  return code;
}

// Go keeps frame pointers, but not in leaf functions, where following them would skip the caller.
std::vector<UnwindRow> GoRules::rows_by_sizes(const GoTable::Function& function,
                                              const GoTable::FrameSizes& sizes) const {
  std::vector<UnwindRow> rows;
  std::uint64_t offset = 0;
  for (const auto& [end, size] : sizes.steps) {
    if (raw(end) - raw(function.start) <= offset || end > function.end) break;
    const bool is_sane = size >= 0 && size < INT32_MAX - 8;
    rows.push_back({static_cast<std::uint32_t>(offset),
                    is_sane ? go_rule(size, file_.machine() == EM_386) : plain_rule(CFA_UNKNOWN)});
    offset = raw(end) - raw(function.start);
  }
  constexpr std::uint64_t kMostGoPadding = 64;
  if (rows.empty() || raw(function.start) + offset + kMostGoPadding < raw(function.end)) {
    rows.push_back({static_cast<std::uint32_t>(offset), plain_rule(CFA_UNKNOWN)});
  }
  return rows;
}

std::vector<UnwindRow> GoRules::rows_of(const GoTable::Function& function) const {
  const GoTable::FrameSizes sizes = table_.frame_sizes(function);
  const GoRole role = go_role_of(function.name, sizes);
  if (role == GoRole::kFirstFrame) return {{0, plain_rule(CFA_ROOT)}};
  std::vector<UnwindRow> sized = rows_by_sizes(function, sizes);
  for (UnwindRow& row : sized) {
    if (role == GoRole::kScheduler) row.rule.flags |= RULE_GO_SCHEDULER;
    if (role == GoRole::kPreemption) row.rule.flags |= RULE_GO_PREEMPTION;
  }
  if (file_.machine() == EM_AARCH64) {
    const bool leaves_stack = role >= GoRole::kCall || sizes.switches_stacks;
    if (role == GoRole::kSignalReturn) return {{0, plain_rule(CFA_NO_TABLE)}};
    return leaves_stack ? std::vector{UnwindRow{0, plain_rule(CFA_GO_CALL)}} : sized;
  }
  if (role < GoRole::kMovesSp && role != GoRole::kSignalReturn) return sized;

  const std::string code = code_of(function);
  const auto start = role == GoRole::kSignalReturn ? UntabledCode::Start::kBetweenFunctions
                                                   : UntabledCode::Start::kFunction;
  const auto derived = derive_rules({code, start, file_.machine() == EM_386}, 0, code.size());
  std::vector<UnwindRow> rows;
  for (std::uint32_t offset = 0; offset < code.size(); ++offset) {
    unwind_rule rule = row_holding(derived, offset).rule;
    const bool has_switched = (rule.flags & RULE_OTHER_STACK) != 0;
    if (has_switched && role == GoRole::kResume) {
      rule = plain_rule(CFA_ROOT);  // The scheduler's last instructions.
    } else if (has_switched && role >= GoRole::kCall) {
      const unwind_rule& frame = row_holding(sized, offset).rule;
      rule = runtime_offsets_;
      rule.cfa = role == GoRole::kCall    ? CFA_GO_CALL
                 : role == GoRole::kYield ? CFA_GO_YIELD
                                          : CFA_GO_CALLBACK;
      rule.cfa_offset = frame.cfa_offset;
      rule.fp_offset = frame.fp_offset;
      rule.return_register = NO_REGISTER;
    }
    rows.push_back({offset, rule});
  }
  return rows;
}

std::optional<ElfAddr> GoRules::rows_at(ElfAddr address, std::vector<UnwindRow>& rows) const {
  const auto function = table_.function_at(address);
  if (!function) return std::nullopt;
  std::vector<UnwindRow> all = rows_of(*function);
  // A handler returns to the trampoline's first byte, so it is looked up at the byte before.
  if (const auto next = table_.function_at(function->end);
      next && go_role_of(next->name, {}) == GoRole::kSignalReturn) {
    const auto last = static_cast<std::uint32_t>(raw(function->end) - raw(function->start) - 1);
    std::erase_if(all, [&](const UnwindRow& row) { return row.offset >= last; });
    all.push_back({last, rows_of(*next).front().rule});
  }
  const std::uint64_t skipped = raw(address) - raw(function->start);
  rows.push_back({0, row_holding(all, skipped).rule});
  for (const auto& [offset, rule] : all) {
    if (offset > skipped) rows.push_back({static_cast<std::uint32_t>(offset - skipped), rule});
  }
  return function->end;
}

ElfRange GoRules::outside(ElfAddr address, ElfRange range) const {
  const auto [start, end] = table_.code();
  if (address < start) range.end = std::min(range.end, start);
  if (address >= end) range.start = std::max(range.start, end);
  return range;
}

// The runtime's assembly follows its Go code.
std::optional<ElfRange> GoRules::runtime_code() const {
  constexpr std::uint64_t kBytesBefore = 640 << 10, kBytesAfter = 32 << 10;
  if (!system_stack_) return std::nullopt;
  const std::uint64_t at = raw(system_stack_->start);
  const std::uint64_t start =
      std::clamp(raw(table_.code().first), at - std::min(at, kBytesBefore), at);
  return ElfRange{ElfAddr{start}, ElfAddr{at + kBytesAfter}};
}

}  // namespace jvmbpf
