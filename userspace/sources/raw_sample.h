#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>

#include "bpf/sampler_abi.h"

namespace jvmbpf {

// The parts of one record from the sampler's ring. It borrows the record's bytes.
struct RawSample {
  const sample_record* header = nullptr;
  std::span<const raw_frame> user_frames;
  std::span<const raw_frame> heap_frames;  // Those from FIRST_HEAP_FRAME on.
  std::span<const __u64> kernel_frames;
  const walk_position* position = nullptr;  // Only with a stack copy.
  std::span<const std::byte> stack;
  std::span<const std::byte> java_name;  // The start of a thread_name, or nothing.
  const trace_context* context = nullptr;
  std::span<const std::byte> payload;  // The event's own.
  bool thread_is_waiting = false;      // So `position` is walked in live memory, with no copy.

  [[nodiscard]] bool has(unsigned flag) const { return (header->flags & flag) != 0; }

  template <typename T>
  [[nodiscard]] std::optional<T> payload_as() const {
    if (payload.size() != sizeof(T)) return std::nullopt;
    T value;
    std::memcpy(&value, payload.data(), sizeof(T));
    return value;
  }

  // `record` is 8-byte aligned.
  static std::optional<RawSample> parse(std::span<const std::byte> record) {
    if (record.size() < sizeof(sample_record) || record.size() % 8 != 0) return std::nullopt;
    RawSample sample;
    const std::size_t body = record.size() - sizeof(sample_record);
    const auto* header = sample.header = reinterpret_cast<const sample_record*>(&record[body]);
    const std::size_t kernel_at = header->user_depth * sizeof(raw_frame);
    const std::size_t position_at = kernel_at + header->kernel_depth * sizeof(__u64);
    const bool has_stack = sample.has(SAMPLE_HAS_STACK);
    const std::size_t name_at =
        position_at + (has_stack ? sizeof(walk_position) + header->stack_size : 0);
    const std::size_t context_at = name_at + header->name_size;
    const std::size_t payload_at =
        context_at + (sample.has(SAMPLE_HAS_CONTEXT) ? sizeof(trace_context) : 0);
    if (body != payload_at + header->payload_size) return std::nullopt;
    if (payload_at != context_at)
      sample.context = reinterpret_cast<const trace_context*>(&record[context_at]);
    sample.payload = record.subspan(payload_at, header->payload_size);
    sample.java_name = record.subspan(name_at, header->name_size);
    const std::span frames{reinterpret_cast<const raw_frame*>(record.data()), header->user_depth};
    std::size_t on_stack = frames.size();
    while (on_stack > 0 && frames[on_stack - 1].kind >= FIRST_HEAP_FRAME) --on_stack;
    sample.user_frames = frames.first(on_stack);
    sample.heap_frames = frames.subspan(on_stack);
    sample.kernel_frames = {reinterpret_cast<const __u64*>(&record[kernel_at]),
                            header->kernel_depth};
    if (has_stack) {
      sample.position = reinterpret_cast<const walk_position*>(&record[position_at]);
      sample.stack = record.subspan(position_at + sizeof(walk_position), header->stack_size);
    }
    return sample;
  }
};

}  // namespace jvmbpf
