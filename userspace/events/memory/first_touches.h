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

  // `old` was resident before the recording.
  explicit FirstTouches(const std::vector<AddressRange>& old = {});

  void add(rss_kind kind, AddressRange range, Stack stack);
  void free(AddressRange range);
  void move(AddressRange from, std::uint64_t to);
  // The bytes that are in the ledger and are not old, by stack and owner.
  [[nodiscard]] Shares share_out(const Ledger& ledger) const;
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
  // Gives the parts that it took.
  std::vector<AddressRange> take_old(AddressRange range);

  std::map<std::uint64_t, Touch> touches_;      // By address.
  std::map<std::uint64_t, std::uint64_t> old_;  // Starts, by ends.
};

}  // namespace jvmbpf
