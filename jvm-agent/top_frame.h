// Finds the caller of a frame that AsyncGetCallTrace can't start from. Runs in signal context.
#pragma once

#include <ucontext.h>

#include <cstdint>

namespace jvmbpf::agent {

struct FrameRegisters {
  std::uintptr_t pc;
  std::uintptr_t sp;
  std::uintptr_t fp;
};

FrameRegisters registers_of(const ucontext_t& context);
void set_registers(ucontext_t& context, const FrameRegisters& registers);
// Writes USER_REGISTERS of them, by DWARF number.
void number_registers(const ucontext_t& context, std::uint64_t* out);

struct Callers {
  // The frame is being built or torn down. AsyncGetCallTrace might not notice, and skip frames.
  bool must_be_used;
  int count;
  FrameRegisters likeliest_first[6];  // Each pc is just after a call in Java code.
};

// What the instructions alone show. Cheap enough for every sample.
Callers callers_of_partial_frame(const ucontext_t& context);
// Every way in which the frame could be laid out, for when AsyncGetCallTrace has failed.
Callers callers_of_unknown_frame(const ucontext_t& context);

}  // namespace jvmbpf::agent
