#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/formats/import/pprof_message.h"

namespace jvmbpf {

// A pprof file's strings, and its locations as frames.
class PprofLocations {
 public:
  PprofLocations(const PprofMessage& file, ImportBuilder& builder);

  // Empty if the file lacks it.
  std::string_view string(std::uint64_t index);
  // From location ids, leaf first.
  ImportedStack stack(std::span<const std::uint64_t> ids, bool leaf_is_label);
  // The base name of the first mapping.
  [[nodiscard]] const std::string& program() const { return program_; }
  // Whether all that was asked for was there.
  [[nodiscard]] bool are_whole() const { return are_whole_; }

 private:
  struct Mapping {
    std::string_view file;
    std::uint64_t bias = 0;
  };

  PprofMessage parse(std::string_view bytes);
  FrameId function_frame(std::uint64_t id, std::uint64_t mapping);
  const std::vector<FrameId>& frames_of(std::uint64_t location);

  ImportBuilder& builder_;
  std::vector<std::string_view> strings_;
  absl::flat_hash_map<std::uint64_t, Mapping> mappings_;
  absl::flat_hash_map<std::uint64_t, std::string_view> functions_, locations_;
  absl::flat_hash_map<std::pair<std::uint64_t, std::uint64_t>, FrameId> function_frames_;
  absl::flat_hash_map<std::uint64_t, std::vector<FrameId>> frames_;
  std::string program_;
  bool are_whole_ = true;
};

}  // namespace jvmbpf
