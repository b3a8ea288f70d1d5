// The ring that a JVM shares with the recorder, and the naming of what was published in it.
#include <cstring>

#include "symbolizer/jit/record_reader.h"
#include "symbolizer/stitch/audit.h"
#include "tests/fuzz/targets/targets.h"
#include "userspace/runtimes/hotspot/agent/agent_channel.h"

namespace jvmbpf::test {
namespace {

using channel::RecordHeader;
using channel::RecordType;

// Followed by the ring's bytes.
struct RingHeader {
  std::int32_t head_error = 0;
  std::uint16_t words_to_end = 0;  // With 1 to 255, the bytes start that near to the ring's end.
  std::uint8_t code_is_complete = 0;
  std::uint8_t copies = 0;  // Of each class, to fill the blocks in which they are kept.
};

std::string ring_record(RecordType type, std::string body) {
  const RecordHeader header{static_cast<std::uint32_t>(body.size()), type};
  body.resize(channel::record_span(body.size()) - sizeof(header));
  return bytes_of(header) + body;
}

std::vector<std::string> ring_seeds() {
  using channel::JavaFrame;
  const auto text = [](const std::string& each) {
    return bytes_of(static_cast<std::uint16_t>(each.size())) + each;
  };
  const auto method = [&](std::uint64_t id, const std::string& name) {
    return bytes_of(id) + text(name) + text("(I)V") + bytes_of(std::uint16_t{1}) +
           bytes_of(channel::LineEntry{0, 7});
  };
  const auto answer = [](std::uint64_t ip, channel::AnswerCode code, const std::string& frames) {
    return ring_record(RecordType::kAnswer,
                       bytes_of(channel::Answer{ip, 0x7000, 2 * kSecond, 5, code, 0, 9}) + frames);
  };
  const std::string leaf = bytes_of(JavaFrame{16, 1}), root = bytes_of(JavaFrame{8, 2});
  const std::string code = bytes_of(channel::Code{0x1000, 8, kSecond, 0x100, 3});
  const std::string records =
      ring_record(RecordType::kClass, text("La/B$$Lambda$1.0x1f;") + text("B.java") +
                                          method(8, "run") +
                                          method(16, "\xed\xa0\xbd\xed\xb8\x80")) +
      ring_record(RecordType::kClass, text("Ljdk/internal/vm/Continuation;") + text("") +
                                          method(24, "enterSpecial") + method(32, "enter")) +
      ring_record(RecordType::kCompiledCode, code + bytes_of(channel::ScopeChange{8, 0, 1}) + root +
                                                 bytes_of(channel::ScopeChange{32, 1, 1}) + leaf) +
      ring_record(RecordType::kStub, bytes_of(channel::Code{0x2000, 0, kSecond, 64, 0}) + "copy") +
      answer(0x1010, channel::AnswerCode::kOk, leaf + root) +
      answer(0x2010, channel::AnswerCode::kUnknownFrame, "") +
      ring_record(RecordType::kCodeUnloaded, code) +
      answer(0x3000, channel::AnswerCode::kOk, leaf + bytes_of(JavaFrame{24, 0}) + root);
  const std::string padding = ring_record(RecordType::kPadding, std::string(8, '\0'));
  return {bytes_of(RingHeader{}) + records, bytes_of(RingHeader{0, 0, 1, 200}) + records,
          bytes_of(RingHeader{0, 2}) + padding + records};
}

// Asks of the feed what a sample at that place and time would.
class RingQuestions {
 public:
  void add(RecordType type, std::string_view body) {
    feed.add(type, body);
    if (type == RecordType::kAnswer) return ask(RecordReader{body}.take<channel::Answer>());
    const auto code = RecordReader{body}.take<channel::Code>();
    (void)namer_.name_stub(VirtAddr{code.address}, 2 * kSecond);
    (void)namer_.name_compiled(
        {code.address - 64, FRAME_COMPILED, 0, std::uint64_t{code.compile_id} << 32 | 16});
  }

  AgentFeed feed;
  bool named = false;

 private:
  void ask(const channel::Answer& sent) {
    (void)feed.answers.pair({sent.tid, sent.ip, sent.sp, kSecond});
    const AgentAnswer* answer = feed.answers.next_answer(sent.tid, sent.time);
    if (answer == nullptr) return;
    const NamedStack stack = namer_.java_frames(*answer);
    promise(!stack.frames.empty() || !stack.cut.empty(), "an empty stack says why");
    promise(stack.frames.size() <= channel::kMaxFrames + 1, "a stack keeps to its depth");
    (void)stacks_agree(previous_, stack, frames_);
    previous_ = stack;
    named |= !stack.frames.empty() && frames_[stack.frames.back()].flags != kFrameUnnamed;
    if (sent.duration % 2 != 0) return;
    feed.answers.forget_before(3 * kSecond);
    feed.code.forget_before(3 * kSecond);
  }

  FrameTable frames_;
  AgentNamer namer_{feed, frames_};
  NamedStack previous_;
};

bool run_ring(std::string_view input) {
  static std::vector<char> ring(channel::kRingSize);
  RecordReader reader{input};
  const auto header = reader.take<RingHeader>();
  RingQuestions questions;
  questions.feed.code_is_complete = header.code_is_complete != 0;
  channel::Control control{};
  RingReader ring_reader;
  const auto write_and_drain = [&](std::string_view bytes, std::uint64_t claimed) {
    const std::size_t start = control.head % ring.size();
    const std::size_t before_end = bytes.copy(&ring[start], ring.size() - start);
    const std::size_t after_end = bytes.copy(ring.data(), start, before_end);
    control.head += claimed;
    const auto drained = ring_reader.drain(
        control, reinterpret_cast<std::byte*>(ring.data()), [&](RecordType type, auto body) {
          for (int i = 0; type == RecordType::kClass && i < header.copies; ++i) {
            questions.feed.add(type, body);
          }
          questions.add(type, body);
        });
    std::memset(&ring[start], 0, before_end);
    std::memset(ring.data(), 0, after_end);
    return static_cast<bool>(drained);
  };

  const bool near_end = header.words_to_end > 0 && header.words_to_end < 256;
  for (std::size_t left = near_end ? ring.size() - 8UL * header.words_to_end : 0; left > 0;) {
    const auto span = static_cast<std::uint32_t>(std::min(left, channel::kMaxRecordSize));
    write_and_drain(bytes_of(RecordHeader{span - 8, RecordType::kPadding}), span);
    left -= span;
  }
  const bool drained = write_and_drain(reader.rest(), reader.rest().size() + header.head_error);
  questions.feed.code.unload_all(4 * kSecond);
  return drained && questions.named;
}

}  // namespace

const FuzzTarget kRingTarget{"ring", ring_seeds, run_ring};

}  // namespace jvmbpf::test
