#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/types.h"

namespace jvmbpf {

// Says when hits have cost the target too much for too long, sampled or not.
class HitAllowance {
 public:
  // It may run `burst` hits ahead of `per_second` on each CPU that has any.
  HitAllowance(std::uint64_t per_second, std::uint64_t burst)
      : per_second_(static_cast<double>(per_second)), burst_(static_cast<double>(burst)) {}
  static HitAllowance for_uprobes();

  // `hits` is the total so far.
  bool is_spent(std::uint64_t hits, std::size_t busy_cpus);
  // The note for the recording, once it is spent.
  [[nodiscard]] std::string detach_note(const std::string& label) const;

 private:
  double per_second_, burst_;
  double ahead_ = 0;
  std::uint64_t hits_ = 0;
  Nanos checked_at_ = 0, began_at_ = 0;
};

}  // namespace jvmbpf
