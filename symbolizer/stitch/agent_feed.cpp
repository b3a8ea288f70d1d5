#include "symbolizer/stitch/agent_feed.h"

#include <algorithm>

#include "symbolizer/jit/record_reader.h"

namespace jvmbpf {
namespace {

// Within 73 years, so that no sum with a time from the JVM can overflow.
Nanos on_our_clock(std::int64_t time, Nanos offset) {
  constexpr Nanos kFar = Nanos{1} << 61;
  const auto ours = static_cast<std::uint64_t>(time) - static_cast<std::uint64_t>(offset);
  return std::clamp(static_cast<Nanos>(ours), -kFar, kFar);
}

void feed_answer(AgentFeed& feed, RecordReader reader) {
  AgentAnswer answer{reader.take<channel::Answer>()};
  const std::size_t count = reader.rest().size() / sizeof(channel::JavaFrame);
  if (!reader.ok() || count > channel::kMaxFrames) return;
  answer.header.time = on_our_clock(answer.header.time, feed.clock_offset);
  answer.frames.resize(count);
  for (auto& frame : answer.frames) frame = reader.take<channel::JavaFrame>();
  feed.answers.add(std::move(answer));
}

void feed_code(AgentFeed& feed, channel::RecordType type, RecordReader reader) {
  const auto code = reader.take<channel::Code>();
  if (!reader.ok()) return;
  const Nanos time = on_our_clock(code.time, feed.clock_offset);
  if (type == channel::RecordType::kCodeUnloaded) {
    feed.code.unload(VirtAddr{code.address}, code.method, time);
  } else if ((type == channel::RecordType::kStub) == (code.method == 0)) {
    feed.code.load({.start = VirtAddr{code.address},
                    .size = code.size,
                    .compile_id = code.compile_id,
                    .method = code.method,
                    .details = std::string{reader.rest()},
                    .loaded = time});
  }
}

}  // namespace

void AgentFeed::add(channel::RecordType type, std::string_view body) {
  switch (type) {
    case channel::RecordType::kAnswer:
      return feed_answer(*this, RecordReader{body});
    case channel::RecordType::kClass:
      return methods.add_class(body);
    case channel::RecordType::kCompiledCode:
    case channel::RecordType::kStub:
    case channel::RecordType::kCodeUnloaded:
      return feed_code(*this, type, RecordReader{body});
    default:
      return;
  }
}

}  // namespace jvmbpf
