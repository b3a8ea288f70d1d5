#pragma once

#include <vector>

#include "symbolizer/hotspot/java_objects.h"

namespace jvmbpf {

// Finds the blocks of malloc that are a JVM's direct buffers. It borrows `objects`.
class DirectBuffers {
 public:
  struct Found {
    std::vector<AddressRange> listed;
    std::uint64_t unlisted = 0;  // Bytes that the JDK counts beyond those.
    std::uint64_t nettys = 0;    // Bytes that Netty counts, and the JDK doesn't.
  };

  explicit DirectBuffers(JavaObjects& objects) : objects_(objects) {}
  // If collections keep getting in the way, it gives what it had last time, if anything.
  std::optional<Found> read(Nanos deadline);

 private:
  void find_new_classes();
  [[nodiscard]] std::vector<AddressRange> list(Nanos deadline) const;

  JavaObjects& objects_;
  std::uint64_t newest_class_ = 0, bits_ = 0, phantom_reference_ = 0, cleaner_ = 0;
  std::vector<std::uint64_t> netty_classes_;  // Libraries bring copies under other names.
  std::vector<AddressRange> listed_;
  std::optional<std::uint64_t> total_;
  std::uint64_t nettys_ = 0;
};

}  // namespace jvmbpf
