#include "symbolizer/stitch/method_table.h"

#include <gtest/gtest.h>

namespace jvmbpf {
namespace {

template <typename T>
std::string wire_bytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string wire_text(const std::string& text) {
  return wire_bytes(static_cast<std::uint16_t>(text.size())) + text;
}

TEST(MethodTable, NamesMethodsFromEveryBlock) {
  constexpr std::uint64_t kClasses = 5000, kFirstId = 0x7f00'0000'0000;
  MethodTable table;
  for (std::uint64_t i = 0; i < kClasses; ++i) {
    std::string record = wire_text("Lshop/C" + std::to_string(i) + ";") + wire_text("C.java");
    for (const std::uint64_t method : {0, 1}) {
      record += wire_bytes(kFirstId + 16 * i + 8 * method) + wire_text(method ? "put" : "get") +
                wire_text("()V") + wire_bytes(std::uint16_t{0});
    }
    table.add_class(record);
  }
  FrameTable frames;
  const auto name_of = [&](std::uint64_t id) {
    channel::JavaFrame frame{};
    frame.method = id;
    return frames[table.name(frame, FrameKind::kC2, frames)].name;
  };
  for (std::uint64_t i = 0; i < kClasses; i += 7) {
    EXPECT_EQ(name_of(kFirstId + 16 * i + 8), "shop.C" + std::to_string(i) + ".put");
  }
  EXPECT_EQ(name_of(kFirstId + 16 * (kClasses - 1)), "shop.C4999.get");
  EXPECT_EQ(name_of(kFirstId + 16 * kClasses), "[unknown Java method]");
}

TEST(MethodTable, TakesTheLinesOfARewrittenMethodFromItsNewestRecord) {
  MethodTable table;
  FrameTable frames;
  channel::JavaFrame frame{};
  frame.method = 0x7f00'0000'0000;
  for (const std::uint16_t line : {10, 20}) {
    table.add_class(wire_text("LCart;") + wire_text("Cart.java") +
                    wire_bytes(std::uint64_t{frame.method}) + wire_text("total") +
                    wire_text("()V") + wire_bytes(std::uint16_t{1}) +
                    wire_bytes(channel::LineEntry{0, line}));
    EXPECT_EQ(frames[table.name(frame, FrameKind::kC2, frames)].line, line);
  }
}

}  // namespace
}  // namespace jvmbpf
