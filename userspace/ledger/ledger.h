#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "userspace/ledger/thread_stacks.h"

namespace jvmbpf {

// Who owns a process's resident memory, in bytes. Owners are those of memory_owners.h.
struct Ledger {
  using Amounts = std::map<std::string_view, std::uint64_t>;
  struct OwnedRange {
    AddressRange range;
    std::string_view owner;
  };

  [[nodiscard]] std::uint64_t of(std::string_view owner) const {
    return owners.contains(owner) ? owners.at(owner) : 0;
  }

  Nanos time = 0;
  std::uint64_t rss = 0, swap = 0;
  Amounts owners;              // They add up to `rss`.
  Amounts committed, maximum;  // Of those that grow by first touches.
  std::map<std::string_view, std::map<std::string, std::uint64_t>> parts;  // Pools and files.
  std::vector<std::string> notes;
  bool is_comparable = true;         // With another, to tell what grew.
  std::vector<OwnedRange> ranges;    // In order.
  std::vector<AddressRange> stacks;  // Whole, and in order.
};

// Reads one program's ledgers from outside, and remembers what doesn't change. For one thread.
class LedgerReader {
 public:
  struct Wanted {
    bool parts = false;
    bool ranges = false;  // And stacks.
  };

  static Result<LedgerReader> open(Pid pid);
  LedgerReader(LedgerReader&& other) noexcept;
  ~LedgerReader();

  // Fails once the program has ended.
  Result<Ledger> read(Wanted wanted);

 private:
  class JvmOwners;
  LedgerReader(Pid pid, ProcessMemory memory, Fd pagemap);
  [[nodiscard]] std::string pool_of(Pid tid, const ThreadStack& stack) const;

  Pid pid_;
  ProcessMemory memory_;
  Fd pagemap_;
  std::map<Pid, ThreadStack> stacks_;
  std::unique_ptr<JvmOwners> jvm_;
};

// With transparent and other huge pages. Nothing for a kernel thread, or once it has ended.
std::optional<std::uint64_t> resident_bytes(Pid pid);

}  // namespace jvmbpf
