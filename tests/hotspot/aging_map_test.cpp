#include "symbolizer/hotspot/aging_map.h"

#include <gtest/gtest.h>

namespace jvmbpf::test {
namespace {

struct TenBytes {
  [[nodiscard]] static std::size_t bytes() { return 10; }
};

TEST(AgingMap, ForgetsWhatWasNotUsedForAWholeAge) {
  AgingMap<int, TenBytes> cache{1000};
  cache.put(1, {});
  cache.put(2, {});
  cache.age();
  EXPECT_NE(cache.find(1), nullptr);
  cache.age();
  EXPECT_NE(cache.find(1), nullptr);
  EXPECT_EQ(cache.find(2), nullptr);
}

TEST(AgingMap, KeepsAtMostTwiceItsBudget) {
  AgingMap<int, TenBytes> cache{100};
  for (int key = 0; key <= 20; ++key) cache.put(key, {});
  EXPECT_EQ(cache.find(9), nullptr);
  EXPECT_NE(cache.find(10), nullptr);
}

}  // namespace
}  // namespace jvmbpf::test
