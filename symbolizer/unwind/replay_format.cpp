// A case is lines of a name and hexadecimal numbers. A field that is left out is zero.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <sstream>
#include <type_traits>

#include "symbolizer/unwind/replay.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kMaxReplayPiece = 16 << 20;

// Calls visit(name, field) for each number of a case.
#define VISIT(field) visit(#field, field)
#define VISIT_RANGE(range) VISIT(range.begin), VISIT(range.size)  // NOLINT(*-macro-parentheses)
#define VISIT_ADDRESS(at) VISIT(at.offset), VISIT(at.form)        // NOLINT(*-macro-parentheses)

void visit_position(auto& at, const auto& visit) {
  VISIT(at.regs.pc), VISIT(at.regs.sp), VISIT(at.regs.fp), VISIT(at.bx);
  VISIT(at.thread_pointer), VISIT(at.interrupted), VISIT(at.is_32_bit);
  for (int i = 0; i < USER_REGISTERS; ++i) visit(fmt::format("at.gpr.{}", i), at.gpr[i]);
}

void visit_layout(auto& jvm, const auto& visit) {
  VISIT_RANGE(jvm.code_cache), VISIT_RANGE(jvm.interpreter), VISIT_RANGE(jvm.call_stub);
  VISIT(jvm.call_stub_return), VISIT(jvm.segment_shift), VISIT(jvm.bcp_slot);
  VISIT(jvm.call_wrapper_slot), VISIT(jvm.call_wrapper_anchor), VISIT(jvm.method_const_method);
  VISIT(jvm.const_method_code_size), VISIT(jvm.const_method_code), VISIT(jvm.sender_sp_register);
  for (int i = 0; i < HOTSPOT_HEAPS; ++i) {
    visit(fmt::format("heap.{}.begin", i), jvm.heaps[i].memory.begin);
    visit(fmt::format("heap.{}.size", i), jvm.heaps[i].memory.size);
    visit(fmt::format("heap.{}.segment_map", i), jvm.heaps[i].segment_map);
  }
  for (int i = 0; i < HOTSPOT_METHOD_ENTRIES; ++i) {
    visit(fmt::format("entry.{}.begin", i), jvm.method_entries[i].begin);
    visit(fmt::format("entry.{}.end", i), jvm.method_entries[i].end);
    visit(fmt::format("entry.{}.pop", i), jvm.method_entries[i].pop);
    visit(fmt::format("entry.{}.enter", i), jvm.method_entries[i].enter);
  }

  auto& blob = jvm.blob;
  VISIT(blob.blob), VISIT(blob.header_bytes), VISIT(blob.used), VISIT(blob.name), VISIT(blob.size);
  VISIT(blob.frame_size), VISIT(blob.frame_complete), VISIT(blob.frame_complete_is_short);
  VISIT(blob.compile_id), VISIT(blob.entry_bci), VISIT(blob.orig_pc_offset);
  VISIT(blob.upcall_frame_data), VISIT_ADDRESS(blob.code), VISIT_ADDRESS(blob.verified_entry);
  VISIT_ADDRESS(blob.osr_entry), VISIT_ADDRESS(blob.stubs), VISIT_ADDRESS(blob.deopt_handler);
  VISIT_ADDRESS(blob.deopt_mh_handler);

  auto& thread = jvm.thread;
  VISIT(thread.slot), VISIT(thread.stack_base), VISIT(thread.stack_size), VISIT(thread.anchor);
  VISIT(thread.continuation_entry);

  auto& frozen = jvm.continuations;
  VISIT_RANGE(frozen.stubs), VISIT(frozen.return_barrier);
  VISIT(frozen.heap_base), VISIT(frozen.reference_form), VISIT(frozen.reference_shift);
  VISIT(frozen.tail), VISIT(frozen.parent), VISIT(frozen.sp), VISIT(frozen.bottom);
  VISIT(frozen.stack);
}

void visit_rule(auto& rule, const auto& visit) {
  visit(rule.cfa), visit(rule.cfa_register), visit(rule.cfa_offset), visit(rule.cfa_addend);
  visit(rule.fp_offset), visit(rule.flags), visit(rule.bx_offset), visit(rule.return_register);
  visit(rule.return_offset);
}

void format_piece(std::string& out, std::uint64_t address, std::string_view bytes) {
  constexpr std::size_t kLineBytes = 40;
  out += fmt::format("memory {:x} {:x}\n", address, bytes.size());
  for (std::size_t at = bytes.find_first_not_of('\0'); at != std::string_view::npos;
       at = bytes.find_first_not_of('\0', at + kLineBytes)) {
    std::string_view line = bytes.substr(at, kLineBytes);
    line = line.substr(0, line.find_last_not_of('\0') + 1);
    out += fmt::format("+ {:x} ", at);
    for (const char byte : line) out += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    out += '\n';
  }
}

class ReplayParser {
 public:
  // False if the line makes no sense.
  bool add(const std::string& text) {
    line_ = std::istringstream{text};
    std::string name;
    if (!(line_ >> name) || name.starts_with('#')) return true;
    return add_record(name) && !line_.fail();
  }

  ReplayCase finish() && {
    if (jvm_.code_cache.size != 0) saved_.jvm = jvm_;
    return std::move(saved_);
  }

 private:
  std::uint64_t number() {
    std::uint64_t value = 0;
    line_ >> std::hex >> value;
    return value;
  }
  template <typename T>
  void read(T& field) {
    field = static_cast<T>(number());
  }

  bool add_record(const std::string& name) {
    if (name == "+") return add_bytes();
    if (name == "memory") {
      piece_ = &saved_.memory[number()];
      const std::uint64_t size = number();
      piece_->resize(std::min(size, kMaxReplayPiece));
      return size <= kMaxReplayPiece;
    }
    if (name == "rule") {
      visit_rule(saved_.rules[number()], [&](auto& field) { read(field); });
    } else if (name == "frame") {
      raw_frame& frame = saved_.frames.emplace_back();
      frame.kind = number(), frame.flags = number(), frame.address = number();
      frame.detail = number();
    } else if (name == "stop") {
      std::string reason;
      std::getline(line_ >> std::ws, reason, '\r');
      return set_stop(reason);
    } else {
      return set_field(name);
    }
    return true;
  }

  bool add_bytes() {
    const std::uint64_t offset = number();
    std::string hex;
    line_ >> hex;
    if (piece_ == nullptr || offset > piece_->size() ||
        hex.size() > 2 * (piece_->size() - offset) || hex.size() % 2 != 0 ||
        hex.find_first_not_of("0123456789abcdef") != std::string::npos) {
      return false;
    }
    for (std::size_t i = 0; i < hex.size(); i += 2) {
      (*piece_)[offset + i / 2] = static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
    }
    return true;
  }

  bool set_stop(std::string_view reason) {
    if (reason == "root") reason = cut_reason(STOP_ROOT);
    for (int stop = STOP_ROOT; stop <= STOP_JAVA_FROZEN_FRAMES; ++stop) {
      saved_.stop = static_cast<stop_reason>(stop);
      if (cut_reason(saved_.stop) == reason) return true;
    }
    return false;
  }

  bool set_field(const std::string& wanted) {
    bool known = false;
    const auto visit = [&](std::string_view name, auto& field) {
      if (name != wanted) return;
      read(field);
      known = true;
    };
    visit("max_depth", saved_.max_depth);
    visit("thread_is_stopped", saved_.thread_is_stopped);
    visit_position(saved_.start, visit);
    visit_layout(jvm_, visit);
    return known;
  }

  std::istringstream line_;
  ReplayCase saved_;
  hotspot_layout jvm_{};
  std::string* piece_ = nullptr;
};

}  // namespace

std::string format_replay_case(const ReplayCase& saved) {
  std::string out;
  for (const raw_frame& frame : saved.frames) {
    out += fmt::format("frame {:x} {:x} {:x} {:x}\n", +frame.kind, +frame.flags, +frame.address,
                       frame.detail);
  }
  out += fmt::format("stop {}\n", saved.stop == STOP_ROOT ? "root" : cut_reason(saved.stop));
  const auto visit = [&](std::string_view name, auto field) {
    if (field != 0) out += fmt::format("{} {:x}\n", name, static_cast<std::uint64_t>(field));
  };
  visit("max_depth", saved.max_depth);
  visit("thread_is_stopped", saved.thread_is_stopped);
  visit_position(saved.start, visit);
  if (saved.jvm) visit_layout(*saved.jvm, visit);
  for (const auto& [pc, rule] : saved.rules) {
    out += fmt::format("rule {:x}", pc);
    visit_rule(rule,
               [&](auto field) { out += fmt::format(" {:x}", static_cast<std::uint32_t>(field)); });
    out += '\n';
  }
  for (const auto& [address, bytes] : saved.memory) format_piece(out, address, bytes);
  return out;
}

Result<ReplayCase> parse_replay_case(std::string_view text) {
  ReplayParser parser;
  std::istringstream lines{std::string{text}};
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    if (!parser.add(line)) return Error{fmt::format("line {} is no part of a replay case", number)};
  }
  ReplayCase saved = std::move(parser).finish();
  if (saved.stop == STOP_NONE) return Error{"not a replay case: it has no \"stop\" line"};
  return saved;
}

}  // namespace jvmbpf
