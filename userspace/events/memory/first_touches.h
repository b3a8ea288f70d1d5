#pragma once

#include <map>

#include "bpf/rss_abi.h"
#include "userspace/batch/batch.h"
#include "userspace/ledger/ledger.h"

namespace jvmbpf {

// The stacks that made one process's pages resident. Each stands for the pages around its own.
class FirstTouches {
 public:
  using Stack = std::shared_ptr<const StagedSample>;
  // A null stack has what no sample stands for.
  using Shares = std::map<std::pair<const StagedSample*, std::string_view>, std::uint64_t>;

  void add(rss_kind kind, AddressRange range, Stack stack);
  void move(AddressRange from, std::uint64_t to);
  // The bytes that are in the ledger and were not resident `before`, by stack and owner.
  [[nodiscard]] Shares share_out(const Ledger& ledger, std::span<const AddressRange> before) const;
  // Those from before the ledger, of pages that are not in it.
  void forget_freed(const Ledger& ledger);
  [[nodiscard]] std::size_t size() const { return touches_.size(); }
  template <typename Visit>
  void for_each_stack(const Visit& visit) const {
    for (const auto& entry : touches_) visit(*entry.second.stack);
  }

 private:
  struct Touch {
    rss_kind kind;
    std::uint64_t size;
    Stack stack;
  };
  std::map<std::uint64_t, Touch> touches_;  // By address.
};

}  // namespace jvmbpf
