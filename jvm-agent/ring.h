// The agent's end of the channel.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jvm-agent/channel.h"

namespace jvmbpf::agent {

bool has_channel();
bool is_own_channel(std::uintptr_t address);
bool create_channel();
channel::Control& control();
bool recorder_is_alive();

// Only the agent's own thread opens, closes and frees the ring. Closing waits for writers to leave.
void open_ring();
void close_ring();
void free_read_part_of_ring();
std::size_t ring_bytes_used();

// One record in the making, published when this goes out of scope. Never waits, and is safe in a
// signal handler. False when the ring is full or closed.
class RecordWriter {
 public:
  RecordWriter(channel::RecordType type, std::size_t size);
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;
  ~RecordWriter();

  explicit operator bool() const { return start_ != nullptr; }
  void append(const void* bytes, std::size_t size);
  template <typename T>
  void append(const T& value) {
    append(&value, sizeof(value));
  }

 private:
  channel::RecordHeader header_;
  char* start_ = nullptr;
  char* next_ = nullptr;
  bool entered_ = false;
};

std::int64_t monotonic_time();
void sleep_milliseconds(long count);
channel::JavaFrame pack_frame(const void* method, int bci);

}  // namespace jvmbpf::agent
