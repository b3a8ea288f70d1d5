#include "userspace/formats/gzip.h"

#include <gtest/gtest.h>

#include <random>

#include "tests/support/child.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

// Large input is packed in two halves.
TEST(Gzip, TheRealToolUnpacksEverySize) {
  const TempDir directory;
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run is the same.
  for (const std::size_t size : {0, 1, (1 << 20) - 1, 1 << 20, (3 << 20) + 1}) {
    for (const unsigned variety : {4, 256}) {
      std::string bytes(size, '\0');
      for (char& byte : bytes) byte = static_cast<char>(random() % variety);
      const std::string file = directory.write("bytes.gz", must(gzip(bytes)));
      EXPECT_TRUE(output_of({"gzip", "-dc", file}) == bytes) << size << " of " << variety;
    }
  }
}

}  // namespace
}  // namespace jvmbpf::test
