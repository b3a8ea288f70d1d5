#include "base/text.h"

#include <gtest/gtest.h>

namespace jvmbpf::test {
namespace {

TEST(Text, OnlyInvalidUtf8IsReplaced) {
  EXPECT_EQ(to_valid_utf8("a\n订单😀"), "a\n订单😀");
  EXPECT_EQ(to_valid_utf8("a\xffz"), "a\uFFFDz");
  EXPECT_EQ(to_valid_utf8("cut \xe8\xae"), "cut \uFFFD");
  EXPECT_EQ(to_valid_utf8("\xc0\x80"), "\uFFFD\uFFFD");            // Java's spelling of NUL.
  EXPECT_EQ(to_valid_utf8("\xed\xa0\xbd"), "\uFFFD\uFFFD\uFFFD");  // A surrogate.
}

TEST(Text, NothingPrintableSteersATerminal) {
  EXPECT_EQ(printable("订单 <b>;\"'"), "订单 <b>;\"'");
  EXPECT_EQ(printable(std::string_view{"\0\t\n\r\x1b\x7f", 6}), "______");
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  EXPECT_EQ(printable("\u009b\u2028\u202e\u2066"), "____");
  EXPECT_EQ(printable("\x9b"), "\uFFFD");
}

TEST(Text, IsTruncatedBetweenCharacters) {
  EXPECT_EQ(truncate_utf8("a订单", 0), "");
  EXPECT_EQ(truncate_utf8("a订单", 3), "a");
  EXPECT_EQ(truncate_utf8("a订单", 4), "a订");
  EXPECT_EQ(truncate_utf8("a订单", 99), "a订单");
}

}  // namespace
}  // namespace jvmbpf::test
