// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The `http` event: follows requests and replies through what system calls read and write.

#include "bpf/http/calls.h"
#include "bpf/http/parser.h"
#include "bpf/process.h"
#include "bpf/target_filter.h"

// A step is a piece of a line, a body, a chunk or an iovec. The limit keeps a call short.
#define STEPS_AT_ONCE 64
#define MAX_HTTP_STEPS 4096
#define MAX_PIPELINED 64  // The bits of head_requests.
#define TCP_FIN_WAIT1 4
#define TCP_LAST_ACK 9

const volatile __u32 http_event SEC(".rodata.http");
SHARED_ARRAY(lost_requests, __u64, 1);

// Not the samples' ring, so that a flood of requests costs none of them.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, HTTP_RING_BYTES);
} http_ring SEC(".maps");

RECENT_VALUES(connections, __u64, struct http_connection, 1 << 15);
// By socket, plus 1 for a reply. A table of recent values would drop some while it has room.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1 << 12);
  __type(key, __u64);
  __type(value, struct http_draft);
} drafts SEC(".maps");

// The request that a thread's last call on a served socket was for.
struct serving {
  __u64 socket;
  __u64 first_seen;
  __u64 replies;
  __u64 since;
};
RECENT_VALUES(serving_by_thread, __u64, struct serving, 1 << 14);

// The system call that is being followed. The kernel never runs one program twice on a CPU at once.
struct http_call {
  struct http_parser parser;
  struct http_record record;
  __u64 bytes_left;  // Beyond those that the parser has.
  __u64 next_vector;
  __u32 level;
  __u16 is_lost;
  __u16 has_sent;
};
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct http_call);
} http_calls SEC(".maps");

HTTP_INLINE struct http_parser* this_cpus_parser(void) { return element_at(&http_calls, 0); }

HTTP_INLINE int http_read(void* out, __u32 size, __u64 address) {
  return bpf_probe_read_user(out, size, (const void*)address) != 0;
}

static __always_inline void stamp_arrival(struct http_call* call) {
  struct http_head* head = &call->parser.draft.head;
  if (head->arrived == 0) head->arrived = arrival_time(call->record.socket, head->sequence);
  if (head->arrived == 0 || head->arrived > head->read_at) head->arrived = head->read_at;
}

static __always_inline struct http_connection* connection_of(struct http_call* call) {
  const struct http_connection first = {.first_seen = call->parser.now};
  return value_or_new(&connections, &call->record.socket, &first);
}

// A virtual thread changes carriers, and has an id only within its process.
static __always_inline __u64 thread_key(__u64 virtual_id) {
  const __u64 ids = bpf_get_current_pid_tgid();
  return virtual_id ? (ids >> 32 << 40 ^ virtual_id) | 1ULL << 63 : (__u32)ids;
}

// Gives the time since which the thread has served the connection's oldest open request.
static __always_inline __u64 note_serving(const struct http_call* call,
                                          const struct http_connection* connection) {
  const __u64 thread = thread_key(call->record.virtual_id);
  const struct serving now = {call->record.socket, connection->first_seen, connection->replies,
                              call->parser.now};
  struct serving* last = value_or_new(&serving_by_thread, &thread, &now);
  if (!last) return now.since;
  if (last->socket != now.socket || last->first_seen != now.first_seen ||
      last->replies != now.replies) {
    *last = now;
  }
  return last->since;
}

static __always_inline void stop_serving(__u64 virtual_id) {
  const __u64 thread = thread_key(virtual_id);
  if (virtual_id) {  // Most serve one request, and would push the others out.
    bpf_map_delete_elem(&serving_by_thread, &thread);
    return;
  }
  struct serving* last = bpf_map_lookup_elem(&serving_by_thread, &thread);
  if (last) last->socket = 0;
}

static __always_inline void count_lost_request(void) {
  __u64* lost = element_at(&lost_requests, 0);
  if (lost) ATOMIC_ADD(lost, 1);
}

static __always_inline void send(struct http_call* call, const struct http_connection* connection,
                                 enum http_record_kind kind) {
  struct http_record* record = &call->record;
  if (!call->has_sent) {
    call->has_sent = 1;
    describe_task(&record->thread, current_task(), call->level);
    record->thread.time = call->parser.now;
    record->thread.cpu = bpf_get_smp_processor_id();
    record->thread.event = http_event;
    record->thread.epoch = NO_EPOCH;
    record->thread.stop = STOP_ROOT;
  }
  record->first_seen = connection->first_seen;
  record->serving_since = note_serving(call, connection);
  record->requests = connection->requests;
  record->replies = connection->replies;
  record->kind = kind;
  record->status = call->parser.is_reply ? call->parser.stream.status : 0;
  const __u64 size =
      kind == HTTP_REQUEST ? sizeof(*record) : __builtin_offsetof(struct http_record, head);
  // The recorder counts those that it knows of.
  if (bpf_ringbuf_output(&http_ring, record, size, BPF_RB_NO_WAKEUP) && kind == HTTP_REQUEST)
    count_lost_request();
}

static __always_inline int answers_head(const struct http_connection* connection) {
  return connection->head_requests >> connection->replies % MAX_PIPELINED & 1;
}

__noinline int begin_request(void) {
  struct http_call* call = element_at(&http_calls, 0);
  struct http_connection* connection = call ? connection_of(call) : NULL;
  if (!connection) return 0;
  if (connection->out.part == HTTP_UNTIL_CLOSE) {
    connection->replies = connection->requests;
    connection->out = (struct http_stream){};
  }
  stamp_arrival(call);
  const struct http_head* head = &call->parser.draft.head;
  __builtin_memcpy(&call->record.head, head, sizeof(*head));
  const __u64 bit = 1ULL << connection->requests % MAX_PIPELINED;
  connection->head_requests &= ~bit;
  if (STARTS_WITH(head->name, 5, "HEAD    ")) connection->head_requests |= bit;
  send(call, connection, HTTP_REQUEST);
  connection->requests++;
  return 0;
}

// Non-zero if no request is left to answer.
__noinline int end_reply(void) {
  struct http_call* call = element_at(&http_calls, 0);
  struct http_connection* connection = call ? connection_of(call) : NULL;
  if (!connection) return 1;
  send(call, connection, HTTP_REPLIED);
  connection->replies++;
  call->parser.stream.status = 0;
  call->parser.answers_head = answers_head(connection);
  if (connection->replies == connection->requests) {
    stop_serving(call->record.virtual_id);
    return 1;
  }
  note_serving(call, connection);
  return 0;
}

// Non-zero at the end of the call's bytes, or of what can be followed.
__noinline int follow_step(void) {
  struct http_call* call = element_at(&http_calls, 0);
  if (!call) return 1;
  struct http_parser* p = &call->parser;
  if (p->size == 0) {
    if (call->bytes_left == 0) return 1;
    __u64 vector[2];
    call->is_lost = http_read(vector, sizeof(vector), call->next_vector);
    call->next_vector += sizeof(vector);
    p->address = vector[0];
    p->size = vector[1] < call->bytes_left ? vector[1] : call->bytes_left;
    call->bytes_left -= p->size;
    return call->is_lost;
  }
  const int step = http_step(p);
  if (step == HTTP_STEP_REQUEST) return begin_request();
  if (step == HTTP_STEP_REPLY) return end_reply();
  call->is_lost = step == HTTP_STEP_LOST;
  return call->is_lost;
}

__noinline int follow_steps(void) {
  for (__u64 i = 0; i < STEPS_AT_ONCE; i++) {
    HTTP_BOUND(i);
    if (follow_step()) return 1;
  }
  return 0;
}

static __always_inline void lose_framing(struct http_parser* p) {
  p->stream.part = p->is_reply ? HTTP_UNTIL_CLOSE : HTTP_START_LINE;
  p->draft.line_size = 0;
}

// Takes up where the direction's last call ended. Bytes can also go through calls that we don't
// know.
static __always_inline void resume(struct http_parser* p, __u64 draft_key) {
  struct http_stream* stream = &p->stream;
  __u32 unseen = p->sequence - stream->next_sequence;
  if (!p->is_reply && unseen == 1) unseen = 0;  // A read that takes the peer's FIN counts that too.
  p->draft.line_size = 0;
  if (stream->has_draft) {
    const struct http_draft* draft = bpf_map_lookup_elem(&drafts, &draft_key);
    if (draft) bpf_probe_read_kernel(&p->draft, sizeof(p->draft), draft);
    bpf_map_delete_elem(&drafts, &draft_key);
    if (draft && unseen == 0) return;
    if (!p->is_reply && stream->part <= HTTP_HEADERS) count_lost_request();
    lose_framing(p);
  } else if (!p->is_reply && stream->part == HTTP_BODY && unseen <= stream->body_left) {
    stream->body_left -= unseen;
  } else if (unseen != 0 && stream->part != HTTP_START_LINE) {
    lose_framing(p);
  }
}

__noinline int follow_bytes(void) {
  struct http_call* call = element_at(&http_calls, 0);
  if (!call) return 0;
  struct http_parser* p = &call->parser;
  const __u64 draft_key = call->record.socket + p->is_reply;
  resume(p, draft_key);
  for (__u64 i = 0; !follow_steps(); i++) {
    HTTP_BOUND(i);
    if (i + 1 < MAX_HTTP_STEPS / STEPS_AT_ONCE) continue;
    if (!p->is_reply) count_lost_request();  // At least.
    call->is_lost = 1;
    break;
  }
  if (call->is_lost) lose_framing(p);
  p->stream.next_sequence = p->sequence;
  p->stream.has_draft = has_draft(p);
  if (!p->stream.has_draft) return 0;
  if (!p->is_reply) stamp_arrival(call);
  bpf_map_update_elem(&drafts, &draft_key, &p->draft, BPF_ANY);
  return 0;
}

static __always_inline void find_bytes(struct http_call* call, enum call_shape shape,
                                       __u64 argument, __u64 size) {
  const int is_listed = shape == CALL_VECTOR || shape == CALL_MESSAGE;
  call->parser.address = shape == CALL_BUFFER ? argument : 0;
  call->parser.size = is_listed ? 0 : size;
  call->bytes_left = is_listed ? size : 0;
  call->next_vector = argument;
  if (shape == CALL_MESSAGE) http_read(&call->next_vector, 8, argument + MESSAGE_VECTOR_OFFSET);
}

SEC("tp_btf/sys_exit")
int on_socket_call(__u64* arguments) {
  const struct pt_regs___call* regs = (void*)arguments[0];
  const struct socket_call kind = kind_of_call(regs);
  if (kind.shape == CALL_OTHER) return 0;
  if (kind.shape == CALL_AWAITS_EVENTS) {
    stop_serving(0);
    return 0;
  }
  struct task_struct* task = current_task();
  struct tcp_sock* tcp = served_socket_at(task, SYSTEM_CALL_ARGUMENT_1(regs));
  if (!tcp) return 0;
  const __u64 socket = (__u64)tcp;
  const __s64 result = arguments[1];
  struct http_connection* connection = bpf_map_lookup_elem(&connections, &socket);
  if (!connection && (kind.is_write || result <= 0 || !is_tcp((void*)tcp))) return 0;
  const int level = admit(task);
  struct http_call* call = element_at(&http_calls, 0);
  if (level < 0 || !call || !is_64_bit(task)) return 0;

  struct http_parser* p = &call->parser;
  call->record.socket = socket;
  call->record.virtual_id = mounted_virtual_id(task, level);
  call->level = level;
  call->is_lost = call->has_sent = 0;
  p->now = bpf_ktime_get_ns();
  p->is_reply = kind.is_write;
  p->stream = (struct http_stream){};
  if (connection) {
    p->stream = kind.is_write ? connection->out : connection->in;
    p->answers_head = answers_head(connection);
  }
  const int has_open_request = connection && connection->replies != connection->requests;
  if (result > 0 && (has_open_request || !kind.is_write)) {
    find_bytes(call, kind.shape, SYSTEM_CALL_ARGUMENT_2(regs), result);
    p->sequence = kind.is_write ? BPF_CORE_READ(tcp, write_seq) : BPF_CORE_READ(tcp, copied_seq);
    p->sequence -= result;
    follow_bytes();
    if (!connection && (call->has_sent || p->stream.has_draft)) connection = connection_of(call);
    if (connection) *(kind.is_write ? &connection->out : &connection->in) = p->stream;
  }
  if (!connection) return 0;
  const int is_open = connection->replies != connection->requests;
  if (is_open && result > 0 && p->stream.part == HTTP_UNTIL_CLOSE) {
    send(call, connection, HTTP_UNFRAMED);
  } else if (is_open && !call->has_sent && result != -EAGAIN) {
    send(call, connection, HTTP_CONTINUED);
  } else if (is_open) {
    note_serving(call, connection);
  } else if (connection->requests != 0) {
    stop_serving(call->record.virtual_id);
  }
  return 0;
}

static __always_inline void forget_socket(__u64 socket) {
  const struct http_connection* connection = bpf_map_lookup_elem(&connections, &socket);
  if (!connection) return;
  if (connection->replies != connection->requests) {
    struct http_record* record = bpf_ringbuf_reserve(&http_ring, sizeof(*record), 0);
    if (record) {
      __builtin_memset(record, 0, sizeof(*record));
      record->thread.time = bpf_ktime_get_ns();
      record->socket = socket;
      record->first_seen = connection->first_seen;
      record->requests = connection->requests;
      record->replies = connection->replies;
      record->kind = HTTP_CLOSED;
      bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    }
  }
  bpf_map_delete_elem(&connections, &socket);
}

// Only the server's own close ends a request: it works on when its client has given up.
SEC("tp_btf/inet_sock_set_state")
int on_socket_state(__u64* arguments) {
  const int state = arguments[2];
  if (state == TCP_FIN_WAIT1 || state == TCP_LAST_ACK) forget_socket(arguments[0]);
  return 0;
}

// Which is all that shows of that close after a reset.
SEC("tp_btf/tcp_destroy_sock")
int on_socket_gone(__u64* arguments) {
  const __u64 socket = arguments[0];
  forget_socket(socket);
  const __u64 reply_key = socket + 1;
  bpf_map_delete_elem(&drafts, &socket);
  bpf_map_delete_elem(&drafts, &reply_key);
  bpf_map_delete_elem(&arrivals_by_socket, &socket);
  return 0;
}
