// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// arm64: what the rules for all architectures must know of HotSpot's frames.
#pragma once

#define THREAD_REGISTER 28
#define HOTSPOT_CODE_BEFORE 128
#define FROZEN_LOCALS_SLOT (-64)
// How far sp may have risen above that of an interpreted caller. That keeps its sp below room for
// all its operands, and an interpreted callee builds its frame in the part that is not in use.
#define CALLER_OVERLAP (1 << 19)
#define SENDER_SP(saved, fp) ((fp) + 16 - (saved) <= CALLER_OVERLAP ? (fp) + 16 : (saved))
