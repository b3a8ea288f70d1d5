#include "userspace/runtimes/hotspot/unloading_watch.h"

#include <gtest/gtest.h>

namespace jvmbpf {
namespace {

TEST(UnloadingWatch, KnowsAnEpochOnlyBetweenTwoReadingsThatAgree) {
  UnloadingWatch watch;
  EXPECT_EQ(watch.epoch_at(10, 0, 20), 0);
  EXPECT_EQ(watch.epoch_at(30, 4, 100), std::nullopt);
  EXPECT_EQ(watch.epoch_at(99, 4, 110), std::nullopt) << "it waited in a backlog";
  EXPECT_EQ(watch.epoch_at(100, 4, 120), 4);
}

}  // namespace
}  // namespace jvmbpf
