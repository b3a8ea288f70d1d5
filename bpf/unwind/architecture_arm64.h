// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
#pragma once

// The interrupted registers, by DWARF number: x0 to x30, then sp.
enum user_register {
  REG_FIRST_ARGUMENT,
  REG_SECOND_ARGUMENT,
  REG_THIRD_ARGUMENT,
  REG_FP = 29,
  REG_LR,
  REG_SP,
  USER_REGISTERS
};

#define ELF_MACHINE EM_AARCH64
#define GLOB_DAT_RELOCATION R_AARCH64_GLOB_DAT
#define JUMP_SLOT_RELOCATION R_AARCH64_JUMP_SLOT
#define IRELATIVE_RELOCATION R_AARCH64_IRELATIVE
#define LIBRARY_TRIPLET "aarch64-linux-gnu"
#define SYSTEM_CALL_BYTES 4
#define POLL_SYSTEM_CALL __NR_ppoll
// Pointer authentication signs a return address in the bits above the 48 of an address.
#define CODE_ADDRESS(return_address) ((return_address)&0xffffffffffffULL)

// Of a reference under generational ZGC: its one of four colors, as a bit, and its address.
#define ZGC_COLOR(word) (~(word) >> 12 & 0xf)
#define ZGC_ADDRESS(word) ((word) >> 16)
