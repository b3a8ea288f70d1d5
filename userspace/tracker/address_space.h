#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <vector>

#include "userspace/system/procfs.h"

namespace jvmbpf {

struct MappedFile;

struct Mapping : MappedRange {
  Nanos from = 0;
  Nanos until = std::numeric_limits<Nanos>::max();
  std::shared_ptr<MappedFile> file;  // Opened when it is first sampled.
  Nanos open_again_at = 0;           // If a file system did not answer.
  std::uint32_t first_version = 0;   // Of the first process_entry that held it.
  std::uint32_t last_version = 0;
  std::uint32_t published_directory = 0;
  bool replaced_code = false;  // Other code lay at these addresses before.
  Nanos last_walked = 0;       // By the host, since the kernel side lacked something.

  [[nodiscard]] bool contains(VirtAddr address) const { return start <= address && address < end; }
  [[nodiscard]] FileOffset offset_of(VirtAddr address) const {
    return FileOffset{raw(offset) + (raw(address) - raw(start))};
  }
};

// A process's executable mappings over time. The kernel reports no unmapping, so a mapping ends
// only when another takes its addresses.
class AddressSpace {
 public:
  // Returns whether code was replaced, which makes the kernel side's tables wrong, not just short.
  bool add(MappedRange range, Nanos time);
  [[nodiscard]] Mapping* find(VirtAddr address, Nanos time);
  [[nodiscard]] std::size_t size() const {
    return inherited_ ? inherited_->size() : current_.size();
  }
  // In the order of their addresses.
  [[nodiscard]] std::vector<Mapping*> current();

  // What a forked child starts with. Nothing if that is much: the child is then read when sampled.
  [[nodiscard]] AddressSpace inherited();
  void forget_before(Nanos time);

 private:
  using ByEnd = std::map<VirtAddr, Mapping>;

  void prepare_to_change();

  ByEnd current_;
  // Most children are never sampled, so they share one copy until they need their own.
  std::shared_ptr<const ByEnd> inherited_;
  std::weak_ptr<const ByEnd> for_children_;
  std::vector<Mapping> replaced_;
};

}  // namespace jvmbpf
