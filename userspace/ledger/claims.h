#pragma once

#include "userspace/ledger/ledger.h"

namespace jvmbpf {

// Gives resident bytes to the first owner that claims them. It borrows the ledger.
class Claims {
 public:
  struct Claim {
    AddressRange range;
    std::string part{};
  };

  Claims(std::vector<AddressRange> resident, LedgerReader::Wanted wanted, Ledger& ledger)
      : left_(std::move(resident)), wanted_(wanted), ledger_(ledger) {}

  // They may overlap, and come in any order.
  void give(std::string_view owner, std::vector<Claim> claims);
  void give(std::string_view owner, std::span<const AddressRange> ranges);
  // Gives them to nobody, and says how many bytes that took.
  std::uint64_t drop(std::span<const AddressRange> ranges);
  [[nodiscard]] const std::vector<AddressRange>& left() const { return left_; }

 private:
  void add(std::string_view owner, AddressRange range, const std::string& part);

  std::vector<AddressRange> left_;
  LedgerReader::Wanted wanted_;
  Ledger& ledger_;
};

}  // namespace jvmbpf
