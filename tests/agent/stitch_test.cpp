// What the recorder makes of the agent's records, with no JVM.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cstring>
#include <random>

#include "jvm-agent/careful_reader.h"
#include "symbolizer/stitch/audit.h"
#include "symbolizer/stitch/stitcher.h"
#include "userspace/runtimes/hotspot/agent/agent_channel.h"

namespace jvmbpf::test {
namespace {

using channel::AnswerCode;
using channel::JavaFrame;
using channel::RecordType;
using enum FrameKind;

template <typename... Parts>
std::string bytes_of(const Parts&... parts) {
  return (std::string{reinterpret_cast<const char*>(&parts), sizeof(parts)} + ...);
}

std::string text_of(const std::string& text) {
  return bytes_of(static_cast<std::uint16_t>(text.size())) + text;
}

enum Method : std::uint64_t { kRun = 8, kOuter = 16, kInner = 24, kOther = 32 };
constexpr std::uint64_t kCode = 0x1000;
constexpr std::uint32_t kTid = 7;

std::string class_record() {
  std::string record = text_of("Lshop/Cart;") + text_of("Cart.java");
  for (const auto& [id, name] :
       {std::pair{kRun, "run"}, {kOuter, "outer"}, {kInner, "inner"}, {kOther, "other"}}) {
    record += bytes_of(id) + text_of(name) + text_of("()V") +
              bytes_of(std::uint16_t{2}, channel::LineEntry{5, 20}, channel::LineEntry{0, 10});
  }
  return record;
}

// `inner` is inlined from offset 17 to 32.
std::string code_record(std::uint64_t method, Nanos time, std::uint64_t address = kCode) {
  return bytes_of(
      channel::Code{address, method, time, 0x100, /*compile_id=*/std::uint32_t(method)},  //
      channel::ScopeChange{16, 0, 1}, JavaFrame{method, 0}, channel::ScopeChange{32, 0, 2},
      JavaFrame{method, 6}, JavaFrame{kInner, 1});
}

AgentAnswer answer_of(std::vector<JavaFrame> frames, std::uint64_t ip = 1, Nanos time = kSecond) {
  return {{.ip = ip, .sp = 0x7000, .time = time, .tid = kTid}, std::move(frames)};
}

class Stitching : public ::testing::Test {
 protected:
  Stitching() {
    feed_.add(RecordType::kClass, class_record());
    feed_.add(RecordType::kCompiledCode, code_record(kOuter, 0));
    feed_.code_is_complete = true;
  }

  NamedStack walk_of(const std::vector<std::pair<std::string, FrameKind>>& frames,
                     std::string_view cut = {}) {
    NamedStack walk{.cut = cut};
    for (const auto& [name, kind] : frames) {
      walk.frames.push_back(frames_.intern({.name = name, .kind = kind}));
    }
    return walk;
  }

  // Leaf first, as "NAME:LINE/KIND", and then the reason for a cut.
  [[nodiscard]] std::string show(const NamedStack& stack) const {
    std::string text;
    for (const FrameId id : stack.frames) {
      const Frame frame = frames_[id];
      text += frame.name.substr(frame.name.rfind('.') + 1);
      if (frame.line != 0) text += ":" + std::to_string(frame.line);
      text += std::string{'/', "nk01jiv"[raw(frame.kind)], ' '};
    }
    return text + std::string{stack.cut};
  }

  NamedStack stitch(NamedStack walk, const AgentAnswer& answer) {
    const NamedStack java = namer_.java_frames(answer);
    stitcher_.stitch(walk.frames, walk.cut.empty(), kTid, java);
    return {walk.frames, java.cut};
  }

  std::string code_at(std::uint64_t address, Nanos time) {
    const JitCode* code = feed_.code.find(VirtAddr{address}, time);
    return code == nullptr ? "" : nmethod_at(code->compile_id, address - raw(code->start));
  }

  std::string nmethod_at(std::uint64_t compile_id, std::uint64_t offset) {
    return show(
        {namer_.name_compiled({kCode - 400, FRAME_COMPILED, 0, compile_id << 32 | offset})});
  }

  AgentFeed feed_;
  FrameTable frames_;
  AgentNamer namer_{feed_, frames_};
  Stitcher<FrameId> stitcher_{[this](FrameId id) { return is_java_frame(frames_[id].kind); },
                              [](FrameId id) { return id; }};
};

TEST_F(Stitching, CodeMapGivesInliningAndLines) {
  EXPECT_EQ(code_at(kCode + 16, kSecond), "outer:10/j ");
  EXPECT_EQ(code_at(kCode + 17, kSecond), "inner:10/i outer:20/j ");
  EXPECT_EQ(code_at(kCode + 33, kSecond), "outer/j ");
  EXPECT_EQ(code_at(kCode + 0x100, kSecond), "");
}

TEST_F(Stitching, AReusedAddressNeverGetsTheOtherMethodsName) {
  feed_.add(RecordType::kCompiledCode, code_record(kOther, 10 * kSecond, kCode - 8));
  EXPECT_EQ(code_at(kCode + 1, 9 * kSecond), "outer:10/j ");
  EXPECT_EQ(code_at(kCode + 1, 10 * kSecond - kMillisecond), "");  // Either could have been there.
  EXPECT_EQ(code_at(kCode + 1, 10 * kSecond), "other:10/j ");
  EXPECT_EQ(nmethod_at(kOuter, 1), "outer:10/j ");  // A compile id leaves no doubt.
  EXPECT_EQ(nmethod_at(kInner, 1), "");

  feed_.add(RecordType::kCodeUnloaded, bytes_of(channel::Code{kCode - 8, kOther, 20 * kSecond}));
  EXPECT_EQ(code_at(kCode + 1, 19 * kSecond), "other:10/j ");
  EXPECT_EQ(code_at(kCode + 1, 21 * kSecond), "");
  feed_.code.forget_before(15 * kSecond);
  EXPECT_EQ(code_at(kCode + 1, 9 * kSecond), "");
  EXPECT_EQ(code_at(kCode + 1, 19 * kSecond), "other:10/j ");
}

TEST_F(Stitching, JavaFramesGoUnderKernelAndNativeOnes) {
  const auto walk = walk_of({{"ksys_read", kKernel}, {"read", kNative}, {"[jit]", kC2}}, "off");
  EXPECT_EQ(show(stitch(walk, answer_of({{kOuter, 5}, {kRun, 0}}))),
            "ksys_read/k read/n outer:20/j run:10/0 ");
}

TEST_F(Stitching, TheTopFrameGetsItsKindsOrItsNameFromTheCodeMap) {
  auto answer = answer_of({{kInner, 1}, {kOuter, 6}, {kRun, 0}}, kCode + 20);
  EXPECT_EQ(show(namer_.java_frames(answer)), "inner:10/i outer:20/j run:10/0 ");
  answer = answer_of({{kRun, 0}}, kCode + 2);
  answer.header.flags = channel::kFromCaller;
  EXPECT_EQ(show(namer_.java_frames(answer)), "outer/j run:10/0 ");
}

TEST_F(Stitching, AThreadKeepsTheNativeRootThatAWalkHasSeen) {
  const auto answer = answer_of({{kRun, 0}});
  const auto whole = walk_of({{"x", kC1}, {"start_thread", kNative}, {"clone3", kNative}});
  EXPECT_EQ(show(stitch(whole, answer)), "run:10/0 start_thread/n clone3/n ");
  EXPECT_EQ(show(stitch(walk_of({{"[jit]", kC2}}, "off"), answer)),
            "run:10/0 start_thread/n clone3/n ");
}

TEST_F(Stitching, AFailedOrShortAnswerIsCutWithItsReason) {
  const auto walk = walk_of({{"memcpy", kNative}, {"[jit]", kC2}}, "off");
  auto failed = answer_of({});
  failed.header.code = AnswerCode::kDeoptimising;
  EXPECT_EQ(show(stitch(walk, failed)), "memcpy/n AGCT while deoptimising");

  EXPECT_EQ(stitch(walk, answer_of({{kInner, 0}, {kOuter, 0}, {kRun, 0}})).cut, "");
  EXPECT_EQ(stitch(walk, answer_of({{kInner, 0}, {kOuter, 0}})).cut, "AGCT stopped early");
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(stitch(walk, answer_of({{kOther, 0}})).cut, "AGCT stopped early");
  }
  auto from_main = answer_of({{kOther, 0}});
  from_main.header.tid = 1;
  EXPECT_EQ(stitch(walk, from_main).cut, "");
  const std::vector<JavaFrame> deepest(channel::kMaxFrames, {kRun, 0});
  EXPECT_EQ(stitch(walk, answer_of(deepest)).cut, "too deep");
}

TEST_F(Stitching, AVirtualThreadWithFrozenFramesIsCut) {
  constexpr std::uint64_t kEnter = 40;
  constexpr std::uint64_t kEnterSpecial = 48;
  std::string record = text_of("Ljdk/internal/vm/Continuation;") + text_of("");
  for (const auto& [id, name] : {std::pair{kEnter, "enter"}, {kEnterSpecial, "enterSpecial"}}) {
    record += bytes_of(id) + text_of(name) + text_of("()V") + bytes_of(std::uint16_t{0});
  }
  feed_.add(RecordType::kClass, record);
  EXPECT_EQ(show(namer_.java_frames(answer_of({{kOuter, 0}, {kEnterSpecial, 0}, {kRun, 0}}))),
            "outer:10/j AGCT in a virtual thread");
  const auto thawed = answer_of({{kOuter, 0}, {kEnter, 0}, {kEnterSpecial, 0}, {kRun, 0}});
  EXPECT_EQ(namer_.java_frames(thawed).cut, "");
}

TEST_F(Stitching, TheAuditLooksBelowTheTopPhysicalFrame) {
  const auto walk = walk_of({{"stub", kJvm}, {"d", kInlined}, {"c", kC2}, {"b", kC1}, {"a", kC1}});
  const auto verdict = [&](const std::string& names, std::string_view cut = {}) {
    std::vector<std::pair<std::string, FrameKind>> answer;
    for (const char name : names) answer.emplace_back(std::string{name}, kC2);
    return stacks_agree(walk, walk_of(answer, cut), frames_);
  };
  for (const char* names : {"dcba", "xcba", "cba", "ba"}) EXPECT_EQ(verdict(names), true) << names;
  for (const char* names : {"dca", "dcxba", "dcb", "a"}) EXPECT_EQ(verdict(names), false) << names;
  EXPECT_EQ(verdict("c", "failed"), std::nullopt);

  EXPECT_FALSE((AuditScore{99, 0}.walk_is_unsound()));
  EXPECT_FALSE((AuditScore{100, 95}.walk_is_unsound()));
  EXPECT_TRUE((AuditScore{100, 94}.walk_is_unsound()));
}

TEST(AnswerPairing, TakesOnlyTheThreadsNextAnswer) {
  AnswerBook book;
  book.add(answer_of({{kOuter, 0}}, 0x500, 100));
  book.add(answer_of({{kInner, 0}}, 0x600, 200));
  const auto outcome = [&](std::uint64_t ip, Nanos time, std::uint32_t tid = kTid) {
    const Pairing pairing = book.pair({tid, ip, 0x7000, time});
    if (pairing.answer != nullptr) return std::to_string(pairing.answer->header.time);
    return std::string{pairing.settled ? "never" : "not yet"};
  };
  EXPECT_EQ(outcome(0x500, 10), "100");
  EXPECT_EQ(outcome(0x500, 20), "100");  // A second tick of one system call.
  EXPECT_EQ(outcome(0x502, 20), "100");  // The call was restarted.
  EXPECT_EQ(outcome(0x600, 20), "never");
  EXPECT_EQ(outcome(0x600, 150), "200");
  EXPECT_EQ(outcome(0x600, 250), "not yet");
  EXPECT_EQ(outcome(0x500, 10, kTid + 1), "not yet");

  auto slow = answer_of({{kRun, 0}}, 0x700, 300);
  slow.header.duration = 30;
  book.add(slow);
  EXPECT_EQ(outcome(0x900, 280), "300");  // In the handler.
  EXPECT_EQ(outcome(0x900, 260), "never");
}

TEST(CarefulReading, GivesZerosWhereNothingCanBeRead) {
  constexpr std::size_t kPage = 4096;
  auto* pages = static_cast<char*>(
      ::mmap(nullptr, 2 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memset(pages, 1, 2 * kPage);
  ::mprotect(pages + kPage, kPage, PROT_NONE);
  const auto end = reinterpret_cast<std::uintptr_t>(pages) + kPage;
  for (const std::uintptr_t address : {std::uintptr_t{0}, std::uintptr_t{8}, end - 4, end, ~0UL}) {
    EXPECT_EQ(agent::CarefulReader{0}.word(address), 0U) << address;
  }
  EXPECT_EQ(agent::CarefulReader{0}.word(end - 8), 0x0101010101010101U);
  ::munmap(pages, 2 * kPage);
}

struct FakeRing {
  void write(RecordType type, const std::string& body) {
    const std::string record =
        bytes_of(channel::RecordHeader{static_cast<std::uint32_t>(body.size()), type}) + body;
    std::memcpy(&ring[control.head], record.data(), record.size());
    control.head += channel::record_span(body.size());
  }
  channel::Control control{};
  std::vector<std::byte> ring{channel::kRingSize};
  RingReader reader;
};

TEST(AgentRing, WaitsAtAnUnfinishedRecordAndRefusesNonsense) {
  FakeRing fake;
  std::string seen;
  const auto drain = [&] {
    return static_cast<bool>(fake.reader.drain(
        fake.control, fake.ring.data(), [&](RecordType, std::string_view body) { seen += body; }));
  };
  fake.write(RecordType::kStub, "one");
  fake.write(RecordType::kPadding, "nothing");
  fake.write(RecordType{}, "unfinished");
  fake.write(RecordType::kStub, "later");
  EXPECT_TRUE(drain());
  EXPECT_EQ(seen, "one");

  const std::string oversized = bytes_of(channel::RecordHeader{4096, RecordType::kStub});
  std::memcpy(&fake.ring[fake.control.tail], oversized.data(), oversized.size());
  EXPECT_FALSE(drain());
  fake.control.head = 1;
  EXPECT_FALSE(drain());
  EXPECT_EQ(seen, "one");
}

TEST(AgentRing, ScribbledRecordsGiveNoFrameOutsideTheTable) {
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases on every run.
  int named = 0;
  for (int round = 0; round < 200; ++round) {
    FakeRing fake;
    fake.write(RecordType::kClass, class_record());
    fake.write(RecordType::kCompiledCode, code_record(kOuter, 0));
    fake.write(RecordType::kAnswer, bytes_of(answer_of({}, kCode + 20).header, JavaFrame{kInner, 1},
                                             JavaFrame{kOuter, 6}));
    for (int i = 0; i < 4; ++i) fake.ring[random() % fake.control.head] = std::byte(random());

    AgentFeed feed;
    FrameTable frames;
    (void)fake.reader.drain(fake.control, fake.ring.data(),
                            [&](RecordType type, std::string_view body) { feed.add(type, body); });
    const AgentAnswer* answer = feed.answers.next_answer(kTid, 0);
    if (answer == nullptr) continue;
    for (const FrameId frame : AgentNamer{feed, frames}.java_frames(*answer).frames) {
      ASSERT_LT(raw(frame), frames.size());
      named += frames[frame].name == "shop.Cart.outer" ? 1 : 0;
    }
  }
  EXPECT_GT(named, 20);
}

}  // namespace
}  // namespace jvmbpf::test
