// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
#pragma once

// The interrupted registers, by DWARF number.
enum user_register {
  REG_AX,
  REG_DX,
  REG_CX,
  REG_BX,
  REG_SI,
  REG_DI,
  REG_BP,
  REG_SP,
  REG_8,
  REG_9,
  REG_10,
  REG_11,
  REG_12,
  REG_13,
  REG_14,
  REG_15,
  USER_REGISTERS,
  REG_FP = REG_BP,
  REG_FIRST_ARGUMENT = REG_DI,
  REG_SECOND_ARGUMENT = REG_SI,
  REG_THIRD_ARGUMENT = REG_DX,
};

#define ELF_MACHINE EM_X86_64
#define GLOB_DAT_RELOCATION R_X86_64_GLOB_DAT
#define JUMP_SLOT_RELOCATION R_X86_64_JUMP_SLOT
#define IRELATIVE_RELOCATION R_X86_64_IRELATIVE
#define LIBRARY_TRIPLET "x86_64-linux-gnu"
#define SYSTEM_CALL_BYTES 2
#define POLL_SYSTEM_CALL __NR_poll
#define CODE_ADDRESS(return_address) (return_address)

// Of a reference under generational ZGC: its one of four colors, as a bit, and the address that
// begins just above that.
#define ZGC_COLOR(word) ((word) >> 12 & 0xf)
#define ZGC_ADDRESS(word)          \
  ((word)&1 << 12   ? (word) >> 13 \
   : (word)&1 << 13 ? (word) >> 14 \
   : (word)&1 << 14 ? (word) >> 15 \
                    : (word) >> 16)
