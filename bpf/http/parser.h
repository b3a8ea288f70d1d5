// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// Finds the messages of HTTP/1.x in bytes that come in any pieces (RFC 9112). It looks only at the
// starts of lines, and steps over bodies. Plain C, which also compiles for the host.
#pragma once

#include "bpf/http/abi.h"

// Of a longer line, the start is kept, and then the tail that has come last.
#define HTTP_LINE_BYTES 192
#define HTTP_TAIL_BYTES 16
#define HTTP_PIECE_BYTES 128
#define HTTP_BLOCK_BYTES 512
#define HTTP_METHOD_BYTES 10

enum http_part {
  HTTP_START_LINE,
  HTTP_HEADERS,
  HTTP_BODY,
  HTTP_CHUNK_SIZE,
  HTTP_CHUNK,
  HTTP_TRAILERS,
  HTTP_UNTIL_CLOSE,  // Only a reply's.
};
enum http_framing { HTTP_NO_LENGTH, HTTP_LENGTH, HTTP_CHUNKED };

enum http_step {
  HTTP_STEP_GO_ON,
  HTTP_STEP_REQUEST,  // The draft has its head.
  HTTP_STEP_REPLY,    // It has ended.
  HTTP_STEP_LOST,     // This is no HTTP, or can't be followed.
};

// What has been seen of a line, and of a request's head.
struct http_draft {
  struct http_head head;
  __u64 line_size;
  char line[HTTP_LINE_BYTES + HTTP_PIECE_BYTES];
};

struct http_parser {
  __u64 address;  // Of the input that is left, or 0 if it is not in memory.
  __u64 size;
  __u64 now;
  __u32 sequence;
  __u16 is_reply;
  __u16 answers_head;
  // In memory and volatile, so that the verifier doesn't follow each of their values.
  volatile __u32 slashes_to_skip, in_parameter, name_size, skipped;
  struct http_stream stream;
  struct http_draft draft;
  char block[HTTP_BLOCK_BYTES + 16];
};

// The file that includes this defines them. http_read() gives non-zero on failure.
#ifdef __bpf__
#define HTTP_INLINE static __always_inline
// The verifier checks a global function once, not at each call. Before Linux 5.12 it takes no
// pointer.
#define HTTP_FUNCTION(name)                         \
  HTTP_INLINE int name##_body(struct http_parser*); \
  __noinline int bpf_##name(void) {                 \
    struct http_parser* p = this_cpus_parser();     \
    return p ? name##_body(p) : HTTP_STEP_LOST;     \
  }                                                 \
  HTTP_INLINE int name(struct http_parser* p) {     \
    (void)p;                                        \
    return bpf_##name();                            \
  }                                                 \
  HTTP_INLINE int name##_body(struct http_parser* p)
#define HTTP_BOUND(value) asm volatile("" : "+r"(value))
HTTP_INLINE struct http_parser* this_cpus_parser(void);
#else
#define HTTP_INLINE static inline
#define HTTP_FUNCTION(name) static inline int name(struct http_parser* p)
#define HTTP_BOUND(value) (void)(value)
#endif
HTTP_INLINE int http_read(void* out, __u32 size, __u64 address);

#define EACH_BYTE(value) (0x0101010101010101ULL * (value))

HTTP_INLINE __u64 word_at(const char* text) {
#ifdef __bpf__
  return *(const __u64*)text;  // A copy would load it a byte at a time.
#else
  __u64 word;
  __builtin_memcpy(&word, text, sizeof(word));
  return word;
#endif
}

// Of eight characters, as a constant.
#define WORD_OF(s)                                                                  \
  ((__u64)(s)[0] | (__u64)(s)[1] << 8 | (__u64)(s)[2] << 16 | (__u64)(s)[3] << 24 | \
   (__u64)(s)[4] << 32 | (__u64)(s)[5] << 40 | (__u64)(s)[6] << 48 | (__u64)(s)[7] << 56)
#define HAS_IN_ANY_CASE(text, lower) ((word_at(text) | EACH_BYTE(0x20)) == WORD_OF(lower))
#define STARTS_WITH(text, size, padded) \
  ((word_at(text) ^ WORD_OF(padded)) << (64 - 8 * (size)) == 0)

// 16 if it is none.
HTTP_INLINE __u32 digit_of(char letter) {
  const __u8 decimal = letter - '0', hex = (letter | 0x20) - 'a';
  return decimal < 10 ? decimal : hex < 6 ? hex + 10 : 16;
}

HTTP_INLINE int is_blank(char letter) { return letter == ' ' || letter == '\t'; }

// Sets body_left from digits that may follow blanks.
HTTP_INLINE int read_size(struct http_parser* p, const char* text, __u32 base) {
  volatile __u64* size = &p->stream.body_left;
  __u32 i = 0;
  while (i < 8 && is_blank(text[i])) i++;
  text += i;
  *size = 0;
  for (i = 0; i < 24; i++) {
    const __u32 digit = digit_of(text[i]);
    if (digit >= base) return i > 0 ? HTTP_STEP_GO_ON : HTTP_STEP_LOST;
    if (*size >> 56) break;
    *size = *size * base + digit;
  }
  return HTTP_STEP_LOST;
}

HTTP_FUNCTION(read_content_length) {
  return read_size(p, p->draft.line + sizeof("content-length:") - 1, 10);
}

HTTP_FUNCTION(read_chunk_size) { return read_size(p, p->draft.line, 16); }

// VERSION-TRACE-PARENT-FLAGS. Anything but hexadecimal digits might be a secret.
HTTP_FUNCTION(read_traceparent) {
  const char* value = p->draft.line + sizeof("traceparent:") - 1;
  if (is_blank(*value)) value++;
  if (p->draft.line_size < sizeof("traceparent:00--") - 1 + HTTP_TRACE_DIGITS || value[2] != '-' ||
      value[3 + HTTP_TRACE_DIGITS] != '-') {
    return 0;
  }
  for (__u64 i = 0; i < HTTP_TRACE_DIGITS; i++) {
    HTTP_BOUND(i);  // Unrolled, it would take much of the stack.
    if (digit_of(value[3 + i]) == 16) return 0;
  }
  for (__u64 i = 0; i < HTTP_TRACE_DIGITS; i += 8) {
    const __u64 word = word_at(value + 3 + i);
    __builtin_memcpy(p->draft.head.trace + i, &word, sizeof(word));
  }
  p->draft.head.has_trace = 1;
  return 0;
}

// Whether the line, which need not be whole, starts as a request's does. If it has come as far as
// the target, this gives the place of that, and otherwise 1.
HTTP_FUNCTION(find_request_target) {
  const char* line = p->draft.line;
  for (__u32 i = 0; i <= HTTP_METHOD_BYTES; i++) {
    if (i >= p->draft.line_size) return 1;
    if (line[i] >= 'A' && line[i] <= 'Z') continue;
    if (line[i] != ' ' || i < 3) return 0;
    if (i + 1 == p->draft.line_size) return 1;
    return line[i + 1] == '/' || line[i + 1] == '*' || line[i + 1] == 'h' ? (int)i + 1 : 0;
  }
  return 0;
}

// Leaves out the scheme and authority of an absolute URL, parameters, the query and the fragment.
HTTP_FUNCTION(copy_request_name) {
  struct http_head* head = &p->draft.head;
  const __u64 target = p->name_size;
  __builtin_memcpy(head->name, p->draft.line, HTTP_METHOD_BYTES + 1);
  p->in_parameter = 0;
  head->name_is_cut = 1;
  for (__u64 i = 0; i < HTTP_LINE_BYTES; i++) {
    __u64 at = target + i, size = p->name_size;
    HTTP_BOUND(at);
    HTTP_BOUND(size);
    if (at >= HTTP_LINE_BYTES - HTTP_TAIL_BYTES || size >= HTTP_NAME_BYTES) break;
    const char letter = p->draft.line[at];
    if ((__u8)letter <= ' ' || letter == '?' || letter == '#') {
      head->name_is_cut = 0;
      break;
    }
    if (letter == '/') {
      p->in_parameter = 0;
      if (p->slashes_to_skip) p->slashes_to_skip = p->slashes_to_skip - 1;
    }
    if (letter == ';') p->in_parameter = 1;
    if (p->slashes_to_skip | p->in_parameter) continue;
    head->name[size] = letter;
    p->name_size = size + 1;
  }
  if (p->in_parameter) head->name_is_cut = 0;
  head->name_size = p->name_size;
  // What came along with the method may be the start of a query.
  for (__u32 i = 0; i <= HTTP_METHOD_BYTES; i++) {
    if (i >= p->name_size) head->name[i] = 0;
  }
  return 0;
}

// Without its line end.
HTTP_INLINE int read_request_line(struct http_parser* p, __u64 size) {
  const char* line = p->draft.line;
  __u64 target = (__u32)find_request_target(p), version = size - sizeof(" HTTP/1.1") + 1;
  HTTP_BOUND(target);
  HTTP_BOUND(version);
  if (target <= 1 || target > HTTP_METHOD_BYTES + 1 || size < sizeof("GET / HTTP/1.1") - 1) {
    return HTTP_STEP_LOST;
  }
  if (version > sizeof(p->draft.line) - 8 || word_at(line + version) != WORD_OF(" HTTP/1.")) {
    return HTTP_STEP_LOST;
  }
  p->name_size = target;
  p->slashes_to_skip = line[target] == 'h' ? 3 : 0;
  copy_request_name(p);
  return HTTP_STEP_GO_ON;
}

HTTP_INLINE int read_status_line(struct http_parser* p, __u64 size) {
  const char* line = p->draft.line;
  const __u8 hundreds = line[9] - '0', tens = line[10] - '0', ones = line[11] - '0';
  if (size < sizeof("HTTP/1.1 200") - 1 || !STARTS_WITH(line, 7, "HTTP/1.x") || hundreds > 9 ||
      tens > 9 || ones > 9) {
    return HTTP_STEP_LOST;
  }
  p->stream.status = hundreds * 100 + tens * 10 + ones;
  return HTTP_STEP_GO_ON;
}

HTTP_INLINE int read_header(struct http_parser* p) {
  const char* line = p->draft.line;
  if (HAS_IN_ANY_CASE(line, "content-") && HAS_IN_ANY_CASE(line + 7, "-length:")) {
    if (p->stream.framing == HTTP_CHUNKED) return HTTP_STEP_GO_ON;
    p->stream.framing = HTTP_LENGTH;
    return read_content_length(p);
  }
  if (HAS_IN_ANY_CASE(line, "transfer") && HAS_IN_ANY_CASE(line + 8, "-encodin") &&
      HAS_IN_ANY_CASE(line + 10, "ncoding:")) {
    p->stream.framing = HTTP_CHUNKED;
  } else if (HAS_IN_ANY_CASE(line, "tracepar") && HAS_IN_ANY_CASE(line + 4, "eparent:")) {
    read_traceparent(p);
  }
  return HTTP_STEP_GO_ON;
}

HTTP_INLINE int end_message(struct http_parser* p) {
  p->stream.part = HTTP_START_LINE;
  return p->is_reply ? HTTP_STEP_REPLY : HTTP_STEP_GO_ON;
}

HTTP_INLINE int end_head(struct http_parser* p) {
  struct http_stream* stream = &p->stream;
  stream->part = stream->framing == HTTP_CHUNKED ? HTTP_CHUNK_SIZE
                 : stream->body_left > 0         ? HTTP_BODY
                                                 : HTTP_START_LINE;
  if (!p->is_reply) return HTTP_STEP_REQUEST;
  const __u32 status = stream->status;
  if (status < 200 && status != 101) {  // The real reply follows.
    stream->part = HTTP_START_LINE;
    stream->status = 0;
    return HTTP_STEP_GO_ON;
  }
  if (p->answers_head || status == 101 || status == 204 || status == 304) return end_message(p);
  if (stream->framing == HTTP_NO_LENGTH) stream->part = HTTP_UNTIL_CLOSE;
  return stream->part == HTTP_START_LINE ? HTTP_STEP_REPLY : HTTP_STEP_GO_ON;
}

HTTP_FUNCTION(read_line) {
  struct http_stream* stream = &p->stream;
  __u64 size = p->draft.line_size - 1, last = size - 1;
  HTTP_BOUND(last);
  if (last < sizeof(p->draft.line) && p->draft.line[last] == '\r') size--;
  switch (stream->part) {
    case HTTP_START_LINE:
      if (size == 0) return HTTP_STEP_GO_ON;
      stream->part = HTTP_HEADERS;
      stream->framing = HTTP_NO_LENGTH;
      stream->body_left = 0;
      return p->is_reply ? read_status_line(p, size) : read_request_line(p, size);
    case HTTP_HEADERS:
      return size == 0 ? end_head(p) : read_header(p);
    case HTTP_CHUNK_SIZE:
      if (read_chunk_size(p) == HTTP_STEP_LOST) return HTTP_STEP_LOST;
      stream->part = stream->body_left == 0 ? HTTP_TRAILERS : HTTP_CHUNK;
      stream->body_left += 2;
      return HTTP_STEP_GO_ON;
    default:
      return size == 0 ? end_message(p) : HTTP_STEP_GO_ON;
  }
}

HTTP_INLINE void use_input(struct http_parser* p, __u64 size) {
  if (p->address) p->address += size;
  p->size -= size;
  p->sequence += size;
}

// A bit in each byte that is one, and perhaps in bytes after the first.
HTTP_INLINE __u64 line_feeds_in(const char* eight_bytes) {
  const __u64 word = word_at(eight_bytes) ^ EACH_BYTE('\n');
  return (word - EACH_BYTE(1)) & ~word & EACH_BYTE(0x80);
}

HTTP_INLINE __u64 place_of_first(__u64 line_feeds) {
  return ((line_feeds & -line_feeds) >> 7) * 0x0001020304050607ULL >> 56 & 7;
}

// HTTP_PIECE_BYTES if it has none.
HTTP_INLINE __u64 find_line_feed(const char* piece) {
  for (__u64 at = 0; at < HTTP_PIECE_BYTES; at += 8) {
    const __u64 line_feeds = line_feeds_in(piece + at);
    if (line_feeds) return at + place_of_first(line_feeds);
  }
  return HTTP_PIECE_BYTES;
}

// False only for a line that read_line() would pass over.
HTTP_INLINE int may_matter(const char* line) {
  return (__u8)line[0] <= ' ' || HAS_IN_ANY_CASE(line + 7, "-length:") ||
         HAS_IN_ANY_CASE(line, "transfer") || HAS_IN_ANY_CASE(line, "tracepar");
}

// With one read for many lines, since a read costs more than a line's parsing.
HTTP_FUNCTION(skip_other_headers) {
  __u64 size = p->size;
  HTTP_BOUND(size);
  if (size > HTTP_BLOCK_BYTES) size = HTTP_BLOCK_BYTES;
  if (http_read(p->block, size, p->address) || may_matter(p->block)) return 0;
  p->skipped = 0;
  for (__u64 at = 0; at < p->size; at += 8) {
    HTTP_BOUND(at);
    if (at >= HTTP_BLOCK_BYTES) break;
    const __u64 line_feeds = line_feeds_in(p->block + at);
    if (!line_feeds) continue;
    const __u64 next = at + place_of_first(line_feeds) + 1;
    if (next > p->size) break;
    p->skipped = next;
    if (line_feeds & (line_feeds - 1) || may_matter(p->block + next)) break;
  }
  use_input(p, p->skipped);
  return 0;
}

HTTP_INLINE void keep_tail_of_long_line(struct http_draft* draft) {
  __u64 excess = draft->line_size - HTTP_LINE_BYTES;
  HTTP_BOUND(excess);
  if (excess > HTTP_PIECE_BYTES) return;
  char* tail = draft->line + HTTP_LINE_BYTES - HTTP_TAIL_BYTES;
  const __u64 last[2] = {word_at(tail + excess), word_at(tail + excess + 8)};
  __builtin_memcpy(tail, last, sizeof(last));
  draft->line_size = HTTP_LINE_BYTES;
}

// Uses some of the input, of which there must be more.
HTTP_FUNCTION(http_step) {
  struct http_stream* stream = &p->stream;
  struct http_draft* draft = &p->draft;
  if (stream->part == HTTP_UNTIL_CLOSE) {
    use_input(p, p->size);
    return HTTP_STEP_GO_ON;
  }
  if (stream->part == HTTP_BODY || stream->part == HTTP_CHUNK) {
    const __u64 size = p->size < stream->body_left ? p->size : stream->body_left;
    use_input(p, size);
    stream->body_left -= size;
    if (stream->body_left > 0) return HTTP_STEP_GO_ON;
    if (stream->part == HTTP_BODY) return end_message(p);
    stream->part = HTTP_CHUNK_SIZE;
    return HTTP_STEP_GO_ON;
  }

  const int is_request_line = stream->part == HTTP_START_LINE && !p->is_reply;
  if (is_request_line && draft->line_size == 0) {
    __builtin_memset(&draft->head, 0, sizeof(draft->head));
    draft->head.read_at = p->now;
    draft->head.sequence = p->sequence;
  }
  __u64 at = draft->line_size, size = p->size;
  HTTP_BOUND(at);
  HTTP_BOUND(size);
  if (at > HTTP_LINE_BYTES) at = HTTP_LINE_BYTES;
  if (size > HTTP_PIECE_BYTES) size = HTTP_PIECE_BYTES;
  if (!p->address || http_read(draft->line + at, size, p->address)) return HTTP_STEP_LOST;
  const __u64 line_feed = find_line_feed(draft->line + at);
  const int is_whole = line_feed < size;
  if (is_whole) size = line_feed + 1;
  use_input(p, size);
  draft->line_size += size;
  if (!is_whole) {
    keep_tail_of_long_line(draft);
    const int may_be_empty = draft->line_size == 1 && draft->line[0] == '\r';
    return is_request_line && !may_be_empty && !find_request_target(p) ? HTTP_STEP_LOST
                                                                       : HTTP_STEP_GO_ON;
  }
  const int step = read_line(p);
  draft->line_size = 0;
  if (step == HTTP_STEP_GO_ON && stream->part == HTTP_HEADERS && p->size > HTTP_PIECE_BYTES / 2)
    skip_other_headers(p);
  return step;
}

// Whether the next call needs the draft.
HTTP_INLINE int has_draft(const struct http_parser* p) {
  return p->draft.line_size != 0 || (p->stream.part == HTTP_HEADERS && !p->is_reply);
}
