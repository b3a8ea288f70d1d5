// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// What the programs of `http` tell the recorder. Nothing else of a message leaves the kernel.
#pragma once

#include "bpf/sampler_abi.h"

#define HTTP_NAME_BYTES 128
#define HTTP_TRACE_DIGITS 32
#define HTTP_RING_BYTES (8 << 20)

struct http_head {
  __u64 arrived;   // When its first byte did, or else `read_at`.
  __u64 read_at;   // When the server read that byte.
  __u32 sequence;  // TCP's number for it.
  __u16 name_size;
  __u8 name_is_cut;
  __u8 has_trace;
  char name[HTTP_NAME_BYTES];  // The method, a space and the path.
  char trace[HTTP_TRACE_DIGITS];
};

// One direction of a connection.
struct http_stream {
  __u64 body_left;      // Or of a chunk, with the CRLF after it.
  __u32 next_sequence;  // Where the last call ended.
  __u16 status;
  __u8 part;           // enum http_part.
  __u8 framing : 2;    // enum http_framing.
  __u8 has_draft : 1;  // A call ended within a line, or a request's head.
};

// By its struct sock. It holds none of the bytes, since the recorder reads it.
struct http_connection {
  __u64 first_seen;     // Tells apart two at one address.
  __u64 head_requests;  // Bit N % 64 is set if request N has the method HEAD.
  __u32 requests;       // Whose heads were read.
  __u32 replies;        // That have ended.
  struct http_stream in, out;
};

enum http_record_kind {
  HTTP_REQUEST,    // A head was read.
  HTTP_REPLIED,    // A reply's last byte was written.
  HTTP_UNFRAMED,   // A write, of a reply whose end can't be seen.
  HTTP_CONTINUED,  // Any other call on a connection that has an open request.
  HTTP_CLOSED,     // It has no thread.
};

// Its counts are those from before what it tells of.
struct http_record {
  struct sample_record thread;
  __u64 virtual_id;  // Of the virtual thread that it carries, or 0.
  __u64 socket;
  __u64 first_seen;
  // Since then, the thread has used no other served socket, and has not waited for events.
  __u64 serving_since;
  __u32 requests;
  __u32 replies;
  __u32 kind;
  __u32 status;           // Of the oldest open request, or 0.
  struct http_head head;  // Sent only with HTTP_REQUEST.
};
