#include <iterator>

#include "jvm-agent/careful_reader.h"
#include "jvm-agent/top_frame.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

constexpr std::uintptr_t kMaxFrameSize = 8192;
constexpr std::uintptr_t kInterpreterHeader = 72;  // From fp down to the bytecode pointer, at most.
constexpr int kDwarfOrder[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                               REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                               REG_R12, REG_R13, REG_R14, REG_R15};

class CallerSearch {
 public:
  explicit CallerSearch(const ucontext_t& context)
      : context_(context), top_(registers_of(context)), code_(top_.pc), stack_(0) {}

  Callers partial_frame() {
    if (vm.interpreter.contains(top_.pc)) {
      try_interpreter_entry_and_exit();
    } else if (vm.code_cache.contains(top_.pc)) {
      try_epilogue();
    }
    return found_;
  }

  Callers unknown_frame() {
    if (vm.interpreter.contains(top_.pc)) {
      if (top_.fp - top_.sp < kInterpreterHeader) {
        propose({stack_.word(top_.fp + 8), stack_.word(top_.fp - 8), stack_.word(top_.fp)});
      }
      return found_;
    }
    if (vm.code_cache.contains(top_.pc)) {
      try_finished_prologue();
      if (code_.matches(top_.pc - 1, "\x55") || code_.matches(top_.pc - 4, "\x55\x48\x8b\xec")) {
        try_pushed();
      }
    }
    try_leaf();
    try_frame_pointer();
    return found_;
  }

 private:
  [[nodiscard]] std::uintptr_t reg(int index) const {
    return static_cast<std::uintptr_t>(context_.uc_mcontext.gregs[index]);
  }

  [[nodiscard]] bool is_near_above_sp(std::uintptr_t address) const {
    return address - top_.sp < kMaxFrameSize && address % 8 == 0;
  }

  bool follows_call(std::uintptr_t pc) {
    if (!vm.code_cache.contains(pc) || vm.call_stub.contains(pc)) return false;
    if (vm.interpreter.contains(pc)) return true;  // It pushes a return address and jumps.
    const bool by_register =
        code_.matches(pc - 2, "\xff") && (code_.at<std::uint8_t>(pc - 1) & 0xf8) == 0xd0;
    return by_register || code_.matches(pc - 5, "\xe8");
  }

  void propose(const FrameRegisters& caller) {
    if (found_.count == std::ssize(found_.likeliest_first)) return;
    if (is_near_above_sp(caller.sp) && follows_call(caller.pc)) {
      found_.likeliest_first[found_.count++] = caller;
    }
  }

  void try_leaf() { propose({stack_.word(top_.sp), top_.sp + 8, top_.fp}); }
  void try_pushed() { propose({stack_.word(top_.sp + 8), top_.sp + 16, stack_.word(top_.sp)}); }

  // Most stubs keep a frame pointer. Compiled code often leaves an older interpreted frame's in the
  // register, and following that would silently skip the frames in between.
  void try_frame_pointer() {
    if (!is_near_above_sp(top_.fp)) return;
    const bool looks_interpreted = top_.fp - top_.sp >= kInterpreterHeader &&
                                   stack_.word(top_.fp - 8) - top_.fp < kMaxFrameSize;
    if (!looks_interpreted) propose({stack_.word(top_.fp + 8), top_.fp + 16, stack_.word(top_.fp)});
  }

  // Between `sub rsp` and the point at which the JVM calls the frame complete.
  void try_finished_prologue() {
    constexpr std::uintptr_t kReach = 48;
    for (std::uintptr_t sub = top_.pc - 4; sub > top_.pc - kReach; --sub) {
      const bool wide = code_.matches(sub, "\x48\x81\xec");
      if (!wide && !code_.matches(sub, "\x48\x83\xec")) continue;
      const std::uintptr_t size =
          wide ? code_.at<std::uint32_t>(sub + 3) : code_.at<std::uint8_t>(sub + 3);
      const bool pushed = code_.matches(sub - 1, "\x55");
      if (!pushed && !(wide && code_.matches(sub + 7, "\x48\x89"))) continue;
      const std::uintptr_t end = top_.sp + size + (pushed ? 16 : 8);
      if (is_near_above_sp(end)) propose({stack_.word(end - 8), end, top_.fp});
      return;
    }
  }

  bool follows_add_to_sp(std::uintptr_t pc) {
    return code_.matches(pc - 4, "\x48\x83\xc4") || code_.matches(pc - 7, "\x48\x81\xc4");
  }

  // add rsp; pop rbp; a safepoint poll, which differs between JDKs; ret.
  void try_epilogue() {
    const std::uintptr_t pc = top_.pc;
    if (code_.matches(pc, "\x5d") && follows_add_to_sp(pc)) {
      found_.must_be_used = true;
      try_pushed();
    } else if (code_.matches(pc, "\xc3") || code_.matches(pc, "\x41\x85\x02\xc3") ||
               (code_.matches(pc, "\x0f\x87") && code_.matches(pc + 6, "\xc3")) ||
               (code_.matches(pc - 1, "\x5d") && follows_add_to_sp(pc - 1))) {
      found_.must_be_used = true;
      try_leaf();
    }
  }

  // r13 is the bytecode pointer, except on entry, where it is the caller's sp, and on the way out,
  // where it is the return address.
  void try_interpreter_entry_and_exit() {
    // Back from a call, a whole frame reloads its sp and then r13.
    if (code_.matches(top_.pc, "\x48\x8b\x65\xf0") || code_.matches(top_.pc, "\x48\xc7\x45\xf0") ||
        code_.matches(top_.pc, "\x4c\x8b\x6d")) {
      return;
    }
    const std::uintptr_t r13 = reg(REG_R13);
    if (is_near_above_sp(r13)) {
      found_.must_be_used = true;
      if (top_.fp >= top_.sp && top_.fp < r13) {
        propose({stack_.word(top_.fp + 8), r13, stack_.word(top_.fp)});
      } else {
        propose({stack_.word(top_.sp), r13, top_.fp});
        propose({reg(REG_RAX), r13, top_.fp});
      }
    } else if (vm.code_cache.contains(r13) && is_near_above_sp(reg(REG_RBX))) {
      found_.must_be_used = true;
      propose({r13, reg(REG_RBX), top_.fp});
    } else if (code_.matches(top_.pc, "\x41\x5d\x48\x8b\xe3")) {
      found_.must_be_used = true;
      propose({stack_.word(top_.sp), reg(REG_RBX), top_.fp});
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
  const greg_t* registers = context.uc_mcontext.gregs;
  return {static_cast<std::uintptr_t>(registers[REG_RIP]),
          static_cast<std::uintptr_t>(registers[REG_RSP]),
          static_cast<std::uintptr_t>(registers[REG_RBP])};
}

void set_registers(ucontext_t& context, const FrameRegisters& registers) {
  context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(registers.pc);
  context.uc_mcontext.gregs[REG_RSP] = static_cast<greg_t>(registers.sp);
  context.uc_mcontext.gregs[REG_RBP] = static_cast<greg_t>(registers.fp);
}

void number_registers(const ucontext_t& context, std::uint64_t* out) {
  for (const int index : kDwarfOrder) *out++ = context.uc_mcontext.gregs[index];
}

Callers callers_of_partial_frame(const ucontext_t& context) {
  return CallerSearch{context}.partial_frame();
}

Callers callers_of_unknown_frame(const ucontext_t& context) {
  return CallerSearch{context}.unknown_frame();
}

}  // namespace jvmbpf::agent
