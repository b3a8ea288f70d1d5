// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// From a pc in the code cache to the blob that holds it.
#pragma once

#include "bpf/unwind/hotspot_cache.h"
#include "bpf/unwind/hotspot_memory.h"

#define SEGMENT_HOPS 64  // A hop covers up to 16 KiB of a blob; 8 are the most seen.
#define FREE_SEGMENT 0xff
#define MAX_FRAME_WORDS (1 << 17)

WALK_INLINE __u64 header_address(const struct walk* w, const struct hotspot_address_field* field) {
  const __u64 value = header_word(w, field->offset);
  if (field->form == ADDRESS_POINTER) return value;
  if (field->form == ADDRESS_FROM_BLOB) return w->java.found.start + (__s32)value;
  return field->form == ADDRESS_FROM_CODE ? w->java.found.code + (__u16)value : 0;
}

// Each byte of the segment map tells how far to go back towards the block's first segment.
WALK_INLINE __u64 find_heap_block(struct walk* w, __u64 pc) {
  const struct hotspot_heap* heap = &w->jvm.heaps[0];
  if (!in_range(&heap->memory, pc)) heap = &w->jvm.heaps[1];
  if (!in_range(&heap->memory, pc)) heap = &w->jvm.heaps[2];
  if (!in_range(&heap->memory, pc)) heap = &w->jvm.heaps[3];
  if (!in_range(&heap->memory, pc)) return 0;
  const __u32 shift = w->jvm.segment_shift & 31;
  __u64 segment = (pc - heap->memory.begin) >> shift;
  for (int hop = 0; hop < SEGMENT_HOPS; hop++) {
    if (read_user(w, &w->word, 1, heap->segment_map + segment)) return 0;
    const __u8 back = w->word;
    if (back == 0) return heap->memory.begin + (segment << shift);
    if (back == FREE_SEGMENT) return 0;
    segment -= back;
  }
  return 0;
}

// An adapter from an AOT cache is named for its arguments, a capital for each: "LLJ", or "".
WALK_INLINE int is_list_of_arguments(__u64 name) {
  for (int i = 0; i < 8 && (__u8)name; i++, name >>= 8) {
    if ((__u8)(name - 'A') > 'Z' - 'A') return 0;
  }
  return 1;
}

WALK_INLINE __u32 kind_of_name(struct walk* w, __u64 address) {
  if (read_user(w, &w->word, 8, address)) return BLOB_STUB;
  const __u64 name = w->word;
  if (STARTS_WITH(name, "nmethod\0")) return BLOB_NMETHOD;
  if (STARTS_WITH(name, "native n")) return BLOB_NATIVE_WRAPPER;
  if (STARTS_WITH(name, "vtable c") || STARTS_WITH(name, "InlineCa")) return BLOB_DISPATCH;
  if (STARTS_WITH(name, "I2C/C2I ") || STARTS_WITH(name, "MethodHa")) return BLOB_ADAPTER;
  if (STARTS_WITH(name, "upcall_s")) return BLOB_UPCALL;
  if (STARTS_WITH(name, "Deoptimi") || STARTS_WITH(name, "Uncommon")) return BLOB_DEOPTIMIZATION;
  if (STARTS_WITH(name, "Safepoin") || STARTS_WITH(name, "polling_")) return BLOB_SAFEPOINT;
  return is_list_of_arguments(name) ? BLOB_ADAPTER : BLOB_STUB;
}

WALK_INLINE int is_method_blob(__u32 kind) { return kind <= BLOB_NATIVE_WRAPPER; }

// Fills w->java.found from the header that was just read.
WALK_INLINE void decode_blob(struct walk* w, __u64 block) {
  const struct hotspot_blob_fields* fields = &w->jvm.blob;
  struct hotspot_blob* blob = &w->java.found;
  const __u64 name = header_word(w, fields->name);
  if (name != w->java.last_name) {
    w->java.last_name = name;
    w->java.last_kind = kind_of_name(w, name);
  }
  blob->kind = w->java.last_kind;
  blob->start = block + fields->blob;
  blob->end = blob->start + (__u32)header_word(w, fields->size);
  blob->code = header_address(w, &fields->code);
  const __u32 frame_words = header_word(w, fields->frame_size);
  blob->frame_size = frame_words < MAX_FRAME_WORDS ? frame_words * 8 : 0;
  const __u64 complete = header_word(w, fields->frame_complete);
  blob->frame_complete =
      blob->code + (fields->frame_complete_is_short ? (__s16)complete : (__s32)complete);
  blob->compile_id = header_word(w, fields->compile_id);
}

// Fills w->java.found, and leaves its header in w->java.header.
WALK_FUNCTION(find_blob, struct walk* w, __u64 pc) {
  const __u64 block = find_heap_block(w, pc);
  if (!block || !read_header(w, block, w->jvm.blob.header_bytes)) return 0;
  decode_blob(w, block);
  return pc >= w->java.found.code && pc <= w->java.found.end;
}

// Fills w->java.site for a return address outside the interpreter.
WALK_FUNCTION(find_site, struct walk* w, __u64 pc) {
  struct hotspot_site* site = &w->java.site;
  site->deoptimized = 0;
  site->kind = BLOB_NMETHOD;
  site->remembered = recall_site(w, pc);
  if (site->remembered) return 1;

  if (!find_blob(w, pc)) return 0;
  const struct hotspot_blob_fields* fields = &w->jvm.blob;
  const struct hotspot_blob* blob = &w->java.found;
  site->blob = blob->start;
  site->offset = pc - blob->code;
  site->compile_id = blob->compile_id;
  site->frame_size = blob->frame_size;
  site->kind = blob->kind;
  if (blob->kind == BLOB_UPCALL) site->frame_data = header_word(w, fields->upcall_frame_data);
  if (blob->kind != BLOB_NMETHOD) return 1;
  site->deoptimized = pc == header_address(w, &fields->deopt_handler) ||
                      pc == header_address(w, &fields->deopt_mh_handler);
  site->frame_data = header_word(w, fields->orig_pc_offset);
  return 1;
}

// Finds the blob of a frame that may be half built, as w->java.top.
WALK_FUNCTION(find_top_blob, struct walk* w) {
  if (!find_blob(w, w->at.regs.pc)) return 0;
  struct hotspot_blob* top = &w->java.top;
  *top = w->java.found;
  if (!is_method_blob(top->kind)) return 1;
  const struct hotspot_blob_fields* fields = &w->jvm.blob;
  top->is_osr = (__s32)header_word(w, fields->entry_bci) != -1;
  top->verified_entry = header_address(w, &fields->verified_entry);
  top->osr_entry = header_address(w, &fields->osr_entry);
  top->stubs = header_address(w, &fields->stubs);
  return 1;
}
