#pragma once

// ZGC moves objects and leaves the references to them as they are, with a color that says so.

#include <array>
#include <cstdint>
#include <string>

#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// JDK 21 has two forms of ZGC, and the older one's names start with an X. It borrows its arguments.
class ZgcNames {
 public:
  ZgcNames(const VmStructs& vm, const Memory& memory, bool is_generational);

  // Each has `@` for that letter, and gives 0 for what the JVM doesn't publish.
  [[nodiscard]] std::uint64_t global(const std::string& name) const;  // Its address.
  [[nodiscard]] std::uint32_t offset(const std::string& member) const;
  [[nodiscard]] std::uint32_t size_of(const std::string& type) const;
  // The address of the bits that mark a reference as out of date.
  [[nodiscard]] std::uint64_t bad_colors() const;

 private:
  [[nodiscard]] std::string spelled(const std::string& name) const;

  const VmStructs& vm_;
  const Memory& memory_;
  bool is_generational_;
  const char* letter_;
};

// Does what a load barrier would, but moves and mends nothing. `memory` must outlive it.
class ZgcForwarding {
 public:
  ZgcForwarding(const VmStructs& vm, const Memory& memory, bool is_generational);

  // They change when objects begin to move.
  [[nodiscard]] std::uint64_t read_bad_colors() const;
  // Where the heap begins, in the addresses that follow() gives. 0 under generational ZGC.
  [[nodiscard]] std::uint64_t good_view() const;
  // Where the object is now, or 0 if that can't be told.
  [[nodiscard]] std::uint64_t follow(std::uint64_t reference, std::uint64_t bad_colors) const;

 private:
  enum Generation : std::uint8_t { kYoung, kOld };
  void find_generations(const ZgcNames& names, std::uint64_t heap);
  [[nodiscard]] std::uint64_t forwarding_of(Generation generation, std::uint64_t offset) const;
  [[nodiscard]] std::uint64_t new_offset(std::uint64_t forwarding, std::uint64_t offset) const;

  const Memory& memory_;
  bool is_generational_;
  std::uint64_t bad_colors_, good_color_ = 0;  // Addresses.
  std::uint64_t offset_mask_;
  std::array<std::uint64_t, 2> maps_{};                        // By Generation.
  std::uint32_t alignment_shift_, entry_count_, first_entry_;  // In a ZForwarding.
};

}  // namespace jvmbpf
