#include <iterator>

#include "bpf/unwind/architecture.h"
#include "jvm-agent/careful_reader.h"
#include "jvm-agent/top_frame.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

constexpr std::uintptr_t kMaxFrameSize = 8192;
constexpr std::uintptr_t kInterpreterHeader = 80;
constexpr std::uint32_t kPushLink = 0xa9bf7bfd;  // stp x29, x30, [sp, #-16]!
constexpr std::uint32_t kPopLink = 0xa8c17bfd;   // ldp x29, x30, [sp], #16
constexpr std::uint32_t kReturn = 0xd65f03c0;

bool is_call(std::uint32_t word) { return word >> 26 == 0x25 || (word & 0xfffffc1f) == 0xd63f0000; }
bool is_jump(std::uint32_t word) { return word >> 26 == 5 || (word & 0xffbff000) == 0xd61f0000; }
bool stores_link(std::uint32_t word) { return (word & 0xffc07fff) == 0xa9007bfd; }
bool loads_link(std::uint32_t word) { return (word & 0xffc07fff) == 0xa9407bfd; }
bool adds_to_sp(std::uint32_t word) { return (word & 0xffc003ff) == 0x910003ff; }
bool subtracts_from_sp(std::uint32_t word) { return (word & 0xffc003ff) == 0xd10003ff; }
std::uintptr_t amount_of(std::uint32_t word) { return word >> 10 & 0xfff; }

class CallerSearch {
 public:
  explicit CallerSearch(const ucontext_t& context)
      : context_(context), top_(registers_of(context)), code_(0), stack_(0) {}

  Callers partial_frame() {
    if (vm.interpreter.contains(top_.pc)) {
      if (!try_interpreter_exit()) try_interpreter_entry();
    } else if (vm.code_cache.contains(top_.pc)) {
      try_epilogue();
    }
    return found_;
  }

  Callers unknown_frame() {
    if (vm.interpreter.contains(top_.pc)) return found_;
    if (vm.code_cache.contains(top_.pc) && try_prologue()) return found_;
    try_frame_pointer();
    try_leaf(top_.sp);
    return found_;
  }

 private:
  [[nodiscard]] std::uintptr_t reg(std::uint32_t number) const {
    return number < REG_SP ? context_.uc_mcontext.regs[number] : top_.sp;
  }

  // Counted in instructions from the pc.
  std::uint32_t code(std::intptr_t from_pc) {
    return code_.at<std::uint32_t>(top_.pc + 4 * from_pc);
  }

  [[nodiscard]] bool is_near_above_sp(std::uintptr_t address) const {
    return address - top_.sp < kMaxFrameSize && address % 16 == 0;
  }

  void propose(FrameRegisters caller) {
    caller.pc = CODE_ADDRESS(caller.pc);
    if (found_.count == std::ssize(found_.likeliest_first) || !vm.code_cache.contains(caller.pc) ||
        vm.call_stub.contains(caller.pc)) {
      return;
    }
    // The interpreter sets x30 and jumps, and its callee's frame may lie above its sp.
    const bool is_interpreted = vm.interpreter.contains(caller.pc);
    if (is_interpreted && caller.sp < top_.sp) caller.sp = top_.sp;
    if (is_near_above_sp(caller.sp) &&
        (is_interpreted || is_call(code_.at<std::uint32_t>(caller.pc - 4)))) {
      found_.likeliest_first[found_.count++] = caller;
    }
  }

  void try_leaf(std::uintptr_t sp) { propose({reg(REG_LR), sp, top_.fp}); }
  void try_link_at(std::uintptr_t link) {
    propose({stack_.word(link + 8), link + 16, stack_.word(link)});
  }

  // Most stubs keep a frame pointer. Compiled code often leaves an older interpreted frame's in the
  // register, and following that would silently skip the frames in between.
  void try_frame_pointer() {
    if (!is_near_above_sp(top_.fp)) return;
    const bool looks_interpreted =
        top_.fp - top_.sp >= kInterpreterHeader &&
        stack_.word(top_.fp - 8) - top_.fp + kMaxFrameSize < 2 * kMaxFrameSize;
    if (!looks_interpreted) try_link_at(top_.fp);
  }

  // Up to the point at which the JVM calls the frame complete, which is after an entry barrier.
  bool try_prologue() {
    constexpr int kReach = 16;
    for (int at = -1; at > -kReach && !is_jump(code(at)); --at) {
      if (code(at) == kPushLink && at == -1) {
        try_link_at(top_.sp);
      } else if (subtracts_from_sp(code(at)) && stores_link(code(at + 1))) {
        const std::uintptr_t end = top_.sp + amount_of(code(at));
        at == -1 ? try_leaf(end) : try_link_at(end - 16);
      } else if (subtracts_from_sp(code(at)) && code(at - 1) == kPushLink) {
        try_link_at(top_.sp + amount_of(code(at)));
      } else {
        continue;
      }
      return true;
    }
    return false;
  }

  // ldp and add, in either order; a safepoint poll of up to four instructions; ret.
  void try_epilogue() {
    if (adds_to_sp(code(0)) && loads_link(code(-1))) {
      found_.must_be_used = true;
      return try_leaf(top_.sp + amount_of(code(0)));
    }
    if (code(0) == kPopLink) {
      found_.must_be_used = true;
      return try_link_at(top_.sp);
    }
    for (int at = -1; at >= -8 && code(at) != kReturn && !is_jump(code(at)); --at) {
      if (code(at) != kPopLink && !(adds_to_sp(code(at)) && loads_link(code(at - 1)))) continue;
      found_.must_be_used = true;
      return try_leaf(top_.sp);
    }
  }

  // After ldp, the caller's sp is in the register from which sp is about to be set.
  bool try_interpreter_exit() {
    int at = -1;
    while (at > -6 && code(at) != kPopLink && !is_jump(code(at))) --at;
    if (code(at) != kPopLink) return false;
    std::uint32_t source = REG_SP;
    for (int next = at + 4; next > at; --next) {
      const std::uint32_t word = code(next);
      if ((word & 0xfffffc1f) == 0x927cec1f || (word & 0xfffffc1f) == 0x9100001f) {
        found_.must_be_used = true;
        source = next >= 0 ? word >> 5 & 31 : REG_SP;
      } else if (next >= 0 && (word & 0xffe0ffff) == (0xaa0003e0 | source)) {  // mov
        source = word >> 16 & 31;
      }
    }
    if (found_.must_be_used) try_leaf(reg(source) & ~std::uintptr_t{15});
    return found_.must_be_used;
  }

  // An entry ends with add x29, sp, #N and then stp xzr, SENDER_SP, [sp, #N - 16]. Until then x29
  // may be that of a much older frame.
  void try_interpreter_entry() {
    constexpr int kLongestEntry = 80;
    bool has_set_fp = true;
    for (int at = 0; at < kLongestEntry; ++at) {
      const std::uint32_t word = code(at);
      if (word == kReturn || word == 0xd61f0120 || word == 0) return;  // br x9 ends a bytecode.
      if ((word & 0xffc003ff) == 0x910003fd && amount_of(word) != 0) has_set_fp = false;
      const std::uint32_t words = word >> 15 & 0x7f;
      const std::uint32_t sender = word >> 10 & 31;
      if ((word & 0xffc003ff) != 0xa90003ff || words < 6 || (sender != 13 && sender != 19))
        continue;
      found_.must_be_used = true;
      return propose({reg(REG_LR), reg(sender), has_set_fp ? stack_.word(top_.fp) : top_.fp});
    }
  }

  const ucontext_t& context_;
  FrameRegisters top_;
  CarefulReader code_;
  CarefulReader stack_;
  Callers found_{};
};

}  // namespace

FrameRegisters registers_of(const ucontext_t& context) {
  return {context.uc_mcontext.pc, context.uc_mcontext.sp, context.uc_mcontext.regs[REG_FP]};
}

void set_registers(ucontext_t& context, const FrameRegisters& registers) {
  context.uc_mcontext.pc = registers.pc;
  context.uc_mcontext.sp = registers.sp;
  context.uc_mcontext.regs[REG_FP] = registers.fp;
}

void number_registers(const ucontext_t& context, std::uint64_t* out) {
  for (const std::uint64_t value : context.uc_mcontext.regs) *out++ = value;
  *out = context.uc_mcontext.sp;
}

Callers callers_of_partial_frame(const ucontext_t& context) {
  return CallerSearch{context}.partial_frame();
}

Callers callers_of_unknown_frame(const ucontext_t& context) {
  return CallerSearch{context}.unknown_frame();
}

}  // namespace jvmbpf::agent
