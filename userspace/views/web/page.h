#pragma once

// The HTML page around a report's data. payload.ts reads what is written here.

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "userspace/formats/output.h"
#include "userspace/query/frame_tree.h"

namespace jvmbpf {

class Column {
 public:
  void add(std::uint64_t value);
  void append_to(std::string& bytes) const;

 private:
  std::string varints_;  // Empty while all values are `first_`.
  std::uint64_t first_ = 0;
  std::uint64_t size_ = 0;
};

// The numbers that the page knows a tree's nodes and functions by.
struct PageNumbers {
  std::vector<std::uint32_t> nodes;
  std::vector<std::uint32_t> functions;
};

// Adds the tree's names to the header and its columns to `columns`, where they must come first.
PageNumbers encode_tree(const FrameTree& tree, nlohmann::json& header, std::string& columns);

Result<void> write_page(const nlohmann::json& header, std::string columns, Output& out);

}  // namespace jvmbpf
