#include "base/frame_table.h"

#include <gtest/gtest.h>

#include <string>

namespace jvmbpf {
namespace {

TEST(FrameTable, GivesEqualFramesOneIdAndOwnsTheirText) {
  FrameTable table;
  std::string name = "shop.Cart.total";
  const FrameId first = table.intern({.name = name, .line = 12, .kind = FrameKind::kC2});
  EXPECT_EQ(table.intern({.name = name, .line = 12, .kind = FrameKind::kC2}), first);
  EXPECT_NE(table.intern({.name = name, .line = 13, .kind = FrameKind::kC2}), first);
  name.assign(name.size(), 'x');
  EXPECT_EQ(table[first], (Frame{.name = "shop.Cart.total", .line = 12, .kind = FrameKind::kC2}));
  EXPECT_EQ(table.size(), 2U);
}

}  // namespace
}  // namespace jvmbpf
