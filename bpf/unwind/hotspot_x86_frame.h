// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// x86-64: what the rules for all architectures must know of HotSpot's frames.
#pragma once

#define THREAD_REGISTER REG_15
#define HOTSPOT_CODE_BEFORE 64
#define FROZEN_LOCALS_SLOT (-56)
// How far sp may have risen above that of an interpreted caller: a method handle's linker drops an
// argument after the interpreter has noted it.
#define CALLER_OVERLAP 16
#define SENDER_SP(saved, fp) (saved)
