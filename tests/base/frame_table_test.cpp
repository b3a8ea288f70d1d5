#include "base/frame_table.h"

#include <gtest/gtest.h>

#include <string>

#include "base/clock.h"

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

TEST(FrameTable, FindsAFrameByAnotherWithItsStrings) {
  FrameTable table;
  Frame frame{.name = "shop.Cart.total", .file = "Cart.java", .signature = "()I", .line = 12};
  const FrameId other = table.intern_like(table.intern(frame), 13, FrameKind::kC1, kFrameInferred);
  frame.line = 13;
  frame.kind = FrameKind::kC1;
  frame.flags = kFrameInferred;
  EXPECT_EQ(table[other], frame);
  EXPECT_EQ(table.intern(frame), other);
}

TEST(FrameTable, CollectsOnlyWhatNoLeaseKeepsAndNobodyReads) {
  FrameTable table;
  FrameTable living = table.lease();
  const FrameId permanent = table.intern({.name = "permanent"});
  const FrameId shared = living.intern({.name = "shared", .file = "A.java"});
  FrameId held{};
  {
    FrameTable ended = table.lease();
    EXPECT_EQ(ended.intern({.name = "permanent"}), permanent);
    EXPECT_EQ(ended.intern({.name = "shared", .file = "A.java"}), shared);
    held = ended.intern({.name = "held"});
    ended.intern({.name = "gone", .file = "A.java"});
  }
  EXPECT_EQ(table.collect(now() - 60 * kSecond), 4U);
  EXPECT_EQ(table[held].name, "held");
  const Nanos later = now() + 60 * kSecond;
  EXPECT_EQ(table.collect(later), 3U);
  EXPECT_EQ(table.collect(later), 2U);

  for (int round = 0; round < 100; ++round) {
    const std::string name = "passing " + std::to_string(round);
    EXPECT_EQ(table[table.lease().intern({.name = name})].name, name);
    table.collect(later);
  }
  EXPECT_EQ(table.size(), 4U);
  EXPECT_EQ(table[permanent], Frame{.name = "permanent"});
  EXPECT_EQ(table[shared], (Frame{.name = "shared", .file = "A.java"}));
}

}  // namespace
}  // namespace jvmbpf
