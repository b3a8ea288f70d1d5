// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The HotSpot walker's data: what it knows of a JVM, and what it keeps during a walk.
#pragma once

#include "bpf/unwind/abi.h"
#ifdef JVMBPF_ARM64
#include "bpf/unwind/hotspot_arm64_frame.h"
#else
#include "bpf/unwind/hotspot_x86_frame.h"
#endif

#define HOTSPOT_HEAPS 4            // Non-methods, and profiled, non-profiled and hot code.
#define HOTSPOT_METHOD_ENTRIES 16  // JDK 8 to 25 need at most 11.
#define HOTSPOT_HEADER_BYTES 512   // A HeapBlock and an nmethod take at most 392.

struct hotspot_range {
  __u64 begin;
  __u64 size;
};

struct hotspot_heap {
  struct hotspot_range memory;  // As reserved, so that growth needs no update.
  __u64 segment_map;
};

// How a blob's header gives an address inside the blob.
enum hotspot_address_form {
  ADDRESS_ABSENT,
  ADDRESS_POINTER,
  ADDRESS_FROM_BLOB,  // 32 bits.
  ADDRESS_FROM_CODE,  // 16 bits.
};

struct hotspot_address_field {
  __u16 offset;
  __u16 form;
};

// Offsets count from the HeapBlock in front of the blob.
struct hotspot_blob_fields {
  __u16 blob;
  __u16 header_bytes;
  __u16 used;
  __u16 name;
  __u16 size;
  __u16 frame_size;
  __u16 frame_complete;
  __u16 frame_complete_is_short;
  __u16 compile_id;
  __u16 entry_bci;
  __u16 orig_pc_offset;
  __u16 upcall_frame_data;
  struct hotspot_address_field code;
  struct hotspot_address_field verified_entry;
  struct hotspot_address_field osr_entry;
  struct hotspot_address_field stubs;
  struct hotspot_address_field deopt_handler;
  struct hotspot_address_field deopt_mh_handler;
};

// Interpreter code that runs before a method has a frame. Offsets count from the interpreter.
struct hotspot_method_entry {
  __u32 begin;
  __u32 end;
  __u32 pop;    // Takes the return address off the stack, to make room for locals. x86-64 only.
  __u32 enter;  // Saves or sets the frame pointer. 0 in an intrinsic, which never has a frame.
};

struct hotspot_thread_fields {
  __s32 slot;  // Where the thread library keeps the Thread*, from the thread pointer. 0 if unknown.
  __u32 stack_base;
  __u32 stack_size;
  __u32 anchor;
  __u32 continuation_entry;
};

enum hotspot_reference_form {
  REFERENCE_UNKNOWN,
  REFERENCE_PLAIN,
  REFERENCE_COMPRESSED,
  REFERENCE_COLORED,  // Generational ZGC.
};

// All zero in a JVM without virtual threads.
struct hotspot_continuations {
  struct hotspot_range stubs;
  __u64 return_barrier;
  __u64 heap_base;
  __u16 reference_form;
  __u16 reference_shift;
  __u16 tail;  // In a Continuation. The rest are in a StackChunk.
  __u16 parent;
  __u16 sp;
  __u16 bottom;
  __u16 stack;
};

// One JVM's addresses and field offsets, read from its own tables.
struct hotspot_layout {
  struct hotspot_range code_cache;
  struct hotspot_range interpreter;
  struct hotspot_range call_stub;
  __u64 call_stub_return;
  __u64 compile_counter;  // Where the JVM counts finished compilations, or 0.
  struct hotspot_heap heaps[HOTSPOT_HEAPS];
  __u32 segment_shift;
  __s32 bcp_slot;           // From an interpreted frame's fp.
  __s32 call_wrapper_slot;  // From an entry frame's fp.
  __u32 call_wrapper_anchor;
  __u32 method_const_method;
  __u32 const_method_code_size;
  __u32 const_method_code;
  __u32 sender_sp_register;  // Holds the caller's sp on entry to the interpreter. arm64 only.
  struct hotspot_blob_fields blob;
  struct hotspot_thread_fields thread;
  struct hotspot_continuations continuations;
  struct hotspot_method_entry method_entries[HOTSPOT_METHOD_ENTRIES];
};

// A JavaFrameAnchor: the youngest frame of a run of Java frames that called out.
struct hotspot_anchor {
  __u64 sp;  // 0 if there is no such run.
  __u64 pc;  // 0 if it is the word below sp.
  __u64 fp;
};

// What carries over from frame to frame. Zero when a walk starts.
struct hotspot_position {
  __u64 thread;                  // A guess until `thread_checked`, then the Thread* or 0.
  struct hotspot_anchor anchor;  // Of the last entry frame, while in the native frames below it.
  __u64 continuation_entry;      // The next one down the stack, once `continuation_known`.
  __u64 chunk;                   // The StackChunk that is being walked, or 0 on the real stack.
  __u64 chunk_end;
  __u32 call_out_depth;  // 1 + the index of the Java frame that called native code, or 0.
  __u8 call_out_is_wrapper;
  __u8 thread_checked;
  __u8 continuation_known;
  __u8 passed_entry;
  __u8 settled;  // The frame is whole and sp is where its size counts from: it called a method.
  __u8 ends_with_chunk;  // For a virtual thread that is not mounted.
  __u32 unpacking_pc;    // The low half of the pc of the frames that deoptimisation is filling in.
};

enum hotspot_blob_kind {
  BLOB_NMETHOD,
  BLOB_NATIVE_WRAPPER,
  BLOB_DISPATCH,
  BLOB_ADAPTER,
  BLOB_UPCALL,
  BLOB_DEOPTIMIZATION,
  BLOB_SAFEPOINT,
  BLOB_STUB,
};

struct hotspot_blob {
  __u64 start;
  __u64 end;
  __u64 code;
  __u64 frame_complete;
  __u32 kind;
  __u32 frame_size;  // In bytes, with the return address. 0 if there is no fixed frame.
  __u32 compile_id;
  __u32 is_osr;
  __u64 verified_entry;
  __u64 osr_entry;
  __u64 stubs;
};

// What a step needs to know of a return address.
struct hotspot_site {
  __u64 blob;
  __u32 offset;  // From the blob's code.
  __u32 compile_id;
  __u32 frame_size;
  __u32 kind;
  __u32 remembered;   // An earlier walk found a frame here.
  __u32 deoptimized;  // The frame holds its true pc, `frame_data` bytes above sp.
  __u32 frame_data;   // In an upcall stub, the anchor is there.
};

#define HOTSPOT_CODE_BYTES 256
#define HOTSPOT_CHECKED_BLOBS 8

// Working space, not cleared between walks: hotspot_begin() resets what must be.
struct hotspot_scratch {
  __u64 checked_blobs[HOTSPOT_CHECKED_BLOBS];  // Seen to be alive during this walk.
  __u64 last_name;                             // A blob's name, and the kind that it means.
  __u64 last_kind;
  __u64 compiles;  // 1 + the JVM's count of compilations now, or 0 if that is unknown.
  struct hotspot_site site;
  struct hotspot_blob found;
  struct hotspot_blob top;
  struct raw_frame top_frame;  // The rules for a top frame refine it.
  struct hotspot_anchor anchor;
  __u64 bytecodes;
  __u64 bytecodes_size;
  // Each has a word to spare, so that any masked index is a valid place to load one.
  __u8 call[24 + 8];
  __u8 header[HOTSPOT_HEADER_BYTES + 8];
  __u8 code[HOTSPOT_CODE_BYTES + 8];  // Around the top frame's pc.
};
