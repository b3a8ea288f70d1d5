#pragma once

#include <cstddef>
#include <memory>

#include "base/frame.h"

namespace jvmbpf {

// Gives each distinct frame a number, and keeps one copy of each string. Safe on any thread.
class FrameTable {
 public:
  FrameTable();
  FrameTable(FrameTable&&) noexcept;
  FrameTable& operator=(FrameTable&&) noexcept;
  ~FrameTable();

  FrameId intern(const Frame& frame);
  // The strings live as long as the table, and equal strings have the same address.
  [[nodiscard]] Frame operator[](FrameId id) const;
  [[nodiscard]] std::size_t size() const;

 private:
  struct Storage;
  std::unique_ptr<Storage> storage_;
};

}  // namespace jvmbpf
