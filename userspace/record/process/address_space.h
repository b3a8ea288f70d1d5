#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "userspace/record/process/procfs.h"

namespace jvmbpf {

struct MappedFile;

struct Mapping : MappedRange {
  Nanos from = 0;
  Nanos until = std::numeric_limits<Nanos>::max();
  std::shared_ptr<MappedFile> file;  // Opened when it is first sampled.
  Nanos open_again_at = 0;           // If a file system did not answer.
  std::uint32_t first_version = 0;   // Of the first process_entry that held it.
  std::uint32_t published_directory = 0;
  bool replaced_code = false;  // Other code lay at these addresses before.

  [[nodiscard]] bool contains(VirtAddr address) const { return start <= address && address < end; }
  [[nodiscard]] FileOffset offset_of(VirtAddr address) const {
    return FileOffset{raw(offset) + (raw(address) - raw(start))};
  }
};

// A process's executable mappings over time. The kernel reports no unmapping, so a mapping ends
// only when another takes its addresses.
class AddressSpace {
 public:
  static constexpr std::size_t kMaxMappings = 4096;

  // Returns whether code was replaced, which makes the kernel side's tables wrong, not just short.
  bool add(MappedRange range, Nanos time);
  [[nodiscard]] Mapping* find(VirtAddr address, Nanos time);
  [[nodiscard]] std::span<Mapping> current() { return current_; }  // Sorted.

  // What a forked child starts with. Nothing if that is much: the child is then read when sampled.
  [[nodiscard]] AddressSpace inherited() const;
  void forget_before(Nanos time);

 private:
  std::vector<Mapping> current_;
  std::vector<Mapping> replaced_;
};

}  // namespace jvmbpf
