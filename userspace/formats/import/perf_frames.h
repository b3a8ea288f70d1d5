#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/formats/import/import_builder.h"
#include "userspace/formats/import/perf_line.h"

namespace jvmbpf {

// Gathers the frames of one sample after another, leaf first.
class PerfFrames {
 public:
  explicit PerfFrames(ImportBuilder& builder) : builder_(builder) {}

  void add(const PerfFrame& frame);
  // `Cart.cpp:12`, which `-F +srcline` puts after a frame. False if it is no such line.
  bool add_source_line(std::string_view line);
  void clear();
  ImportedStack stack(bool is_call_chain);

  [[nodiscard]] bool empty() const { return frames_.empty(); }
  [[nodiscard]] bool are_of_a_jvm() const { return are_of_a_jvm_; }

 private:
  struct Known {
    std::vector<FrameId> frames;  // A perf map's name can be a chain of inlined methods.
    bool is_of_a_jvm = false;
  };
  Known read(const PerfFrame& frame, bool in_kernel);

  ImportBuilder& builder_;
  absl::flat_hash_map<std::string, Known> known_;
  std::string key_;
  std::vector<FrameId> frames_;
  std::size_t addresses_ = 0;
  bool are_of_a_jvm_ = false;
  bool takes_source_line_ = false;
};

}  // namespace jvmbpf
