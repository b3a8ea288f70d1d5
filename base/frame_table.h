#pragma once

#include <cstddef>
#include <memory>

#include "base/frame.h"
#include "base/types.h"

namespace jvmbpf {

// Gives each distinct frame a number, and keeps one copy of each string. Safe on any thread.
class FrameTable {
 public:
  FrameTable();
  FrameTable(FrameTable&&) noexcept;
  FrameTable& operator=(FrameTable&&) noexcept;
  ~FrameTable();

  FrameId intern(const Frame& frame);
  // A frame with the strings of `model`, which need not be looked up again.
  FrameId intern_like(FrameId model, std::uint32_t line, FrameKind kind, std::uint8_t flags);
  // The strings live as long as the frame, and equal strings have the same address.
  [[nodiscard]] Frame operator[](FrameId id) const;
  // Every id is below this.
  [[nodiscard]] std::size_t size() const;

  // The same table, for the frames of something that will end, such as a process. What is interned
  // only through leases can be collected once they are destroyed.
  [[nodiscard]] FrameTable lease();
  // How many frames this lease keeps.
  [[nodiscard]] std::size_t leased() const;
  // Frees the frames that nothing has kept since `unused_since` and that have not been looked up
  // since the previous call. Their ids are reused. Returns how many frames remain.
  std::size_t collect(Nanos unused_since);

 private:
  struct Storage;
  struct Lease;
  explicit FrameTable(std::shared_ptr<Storage> storage);

  std::shared_ptr<Storage> storage_;
  std::unique_ptr<Lease> lease_;  // Null if frames are kept for ever.
};

}  // namespace jvmbpf
