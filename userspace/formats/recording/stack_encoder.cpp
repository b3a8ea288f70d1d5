#include "userspace/formats/recording/stack_encoder.h"

#include <protozero/pbf_writer.hpp>

#include "base/text.h"

namespace jvmbpf::recording {

void ChunkBuffer::put(Column column, std::uint64_t value) {
  protozero::add_varint_to_buffer(&columns[column], value);
}

void ChunkBuffer::put(ChunkField field, std::string_view bytes) {
  protozero::pbf_writer{fields}.add_bytes(field, bytes.data(), bytes.size());
}

void ChunkBuffer::put(ChunkField field, std::uint64_t value) {
  protozero::pbf_writer{fields}.add_uint64(field, value);
}

std::uint32_t StackEncoder::find_child(std::uint32_t node, FrameId frame) const {
  if (node + 1 < chained_.size() && chained_[node + 1] == raw(frame) + 1) return node + 1;
  const auto branch = branches_.find(std::pair{node, frame});
  return branch == branches_.end() ? 0 : branch->second;
}

void StackEncoder::add(std::span<const FrameId> leaf_first, ChunkBuffer& chunk) {
  std::uint32_t base = 0;
  std::size_t left = leaf_first.size();
  for (; left > 0; --left) {
    const std::uint32_t child = find_child(base, leaf_first[left - 1]);
    if (child == 0) break;
    base = child;
  }
  chunk.put(kStackBases, base);
  std::uint32_t caller = base == 0 ? 0 : frame_numbers_[raw(leaf_first[left])];
  for (bool first = true; left > 0; first = false) {
    const FrameId frame = leaf_first[--left];
    if (first) branches_.try_emplace({base, frame}, chained_.size());
    chained_.push_back(first ? 0 : raw(frame) + 1);
    caller = add_step(caller, frame, chunk);
  }
  chunk.put(kStackSteps, kEndOfStack);
}

std::uint32_t StackEncoder::add_step(std::uint32_t caller, FrameId frame, ChunkBuffer& chunk) {
  if (raw(frame) >= frame_numbers_.size()) frame_numbers_.resize(raw(frame) + 1);
  std::uint32_t& number = frame_numbers_[raw(frame)];
  Successors& known = successors_[caller];
  const auto rank =
      static_cast<std::size_t>(std::ranges::find(known.frames(), number) - known.frames().begin());
  if (rank < known.frames().size()) {
    chunk.put(kStackSteps, kFirstRank + rank);
    known.promote(rank);
    return number;
  }
  if (number == 0) {
    number = static_cast<std::uint32_t>(successors_.size());
    successors_.emplace_back();
    define_frame(frames_[frame], chunk);
    chunk.put(kStackSteps, kNewFrame);
  } else {
    chunk.put(kStackSteps, kListedFrame);
    chunk.put(kStackFrames, number);
  }
  known.add(number);
  return number;
}

void StackEncoder::define_frame(const Frame& frame, ChunkBuffer& chunk) {
  // Of each reference, 0 means the next new entry.
  std::array<std::uint32_t, 4> numbers{};
  std::array<std::uint32_t, 4> references{};
  const std::array texts{frame.name, frame.module, frame.file, frame.signature};
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const auto [entry, added] = strings_.try_emplace(texts[i].data(), strings_.size() + 1);
    if (added) chunk.put(kString, truncate_utf8(texts[i], kMaxStringSize));
    numbers[i] = entry->second;
    references[i] = added ? 0 : entry->second;
  }
  const auto [function, added] = functions_.try_emplace(numbers, functions_.size() + 1);
  if (added) {
    for (const std::uint32_t reference : references) chunk.put(kFunctionStrings, reference);
  }
  chunk.put(kFrameFunctions, added ? 0 : function->second);
  chunk.put(kFrameLines, frame.line);
  chunk.put(kFrameKinds, raw(frame.kind));
  chunk.put(kFrameKinds, frame.flags);
  chunk.put(kFrameAddresses, frame.address);
}

void StackEncoder::restart_if_large(ChunkBuffer& chunk) {
  constexpr std::size_t kMaxNodes = 1'500'000;   // 6 MB.
  constexpr std::size_t kMaxBranches = 200'000;  // 3.4 MB.
  if (chained_.size() < kMaxNodes && branches_.size() < kMaxBranches) return;
  chained_.resize(1);
  branches_.clear();
  chunk.put(kRestartStacks, std::uint64_t{1});
}

}  // namespace jvmbpf::recording
