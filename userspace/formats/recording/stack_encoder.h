#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <deque>
#include <span>
#include <string>

#include "base/frame_table.h"
#include "userspace/formats/recording/recording_format.h"

namespace jvmbpf::recording {

// The fields of the chunk that is being written.
struct ChunkBuffer {
  void put(Column column, std::uint64_t value);
  void put(ChunkField field, std::string_view bytes);
  void put(ChunkField field, std::uint64_t value);

  std::string fields;
  std::array<std::string, kColumnCount> columns;
};

// Writes each stack as a node that the reader has, and the steps that lead on from there.
class StackEncoder {
 public:
  explicit StackEncoder(const FrameTable& frames) : frames_(frames) {}

  void add(std::span<const FrameId> leaf_first, ChunkBuffer& chunk);
  // Call between chunks. Forgets the tree once it is large, which keeps memory flat.
  void restart_if_large(ChunkBuffer& chunk);

 private:
  [[nodiscard]] std::uint32_t find_child(std::uint32_t node, FrameId frame) const;
  std::uint32_t add_step(std::uint32_t caller, FrameId frame, ChunkBuffer& chunk);
  void define_frame(const Frame& frame, ChunkBuffer& chunk);

  const FrameTable& frames_;
  // In the file, each table is numbered from 1 in the order of first use.
  absl::flat_hash_map<const char*, std::uint32_t> strings_;
  absl::flat_hash_map<std::array<std::uint32_t, 4>, std::uint32_t> functions_;
  std::vector<std::uint32_t> frame_numbers_;  // By FrameId; 0 if not written yet.
  std::deque<Successors> successors_{1};      // By frame number; 0 has the roots.

  // A stack's new nodes are consecutive, so only the first needs a hash entry. For the others,
  // `chained_` has the FrameId + 1.
  std::deque<std::uint32_t> chained_{0};
  absl::flat_hash_map<std::pair<std::uint32_t, FrameId>, std::uint32_t> branches_;
};

}  // namespace jvmbpf::recording
