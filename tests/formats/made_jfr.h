#pragma once

// JFR chunks as async-profiler writes them, made with our own writer's parts.

#include <string>
#include <vector>

#include "tests/support/must.h"
#include "userspace/formats/jfr/constants.h"

namespace jvmbpf::test {

class AsyncProfilerJfr {
 public:
  struct MadeFrame {
    std::string owner, name, type;
  };

  explicit AsyncProfilerJfr(std::vector<JfrType> more = {}) : chunk(types(std::move(more))) {
    chunk.constant("jdk.types.FrameType", JfrValues{}.text("Kernel"));
  }

  void set(std::string_view name, std::string_view value) {
    chunk.add_event(
        "jdk.ActiveSetting",
        JfrValues{}.number(0).number(chunk.id_of("jdk.ExecutionSample")).text(name).text(value));
  }

  // `frames` run from the leaf. With a count, it is a batch of the wall clock's samples.
  void sample(const std::vector<MadeFrame>& frames, std::string_view state, int count = 0) {
    JfrValues stack;
    stack.number(0).number(frames.size());
    for (const MadeFrame& frame : frames) {
      const auto owner = chunk.constant(
          kJfrClass, JfrValues{}.number(0).number(symbol(frame.owner)).number(0).number(0));
      JfrValues method;
      method.number(owner).number(symbol(frame.name)).number(symbol("()V")).number(0).number(0);
      stack.number(chunk.constant(kJfrMethod, method)).number(0).number(0);
      stack.number(chunk.constant("jdk.types.FrameType", JfrValues{}.text(frame.type)));
    }
    JfrValues values;
    values.number(kSecond).number(
        chunk.constant(kJfrThread, JfrValues{}.text("main").number(7).text("main").number(1)));
    values.number(chunk.constant(kJfrStackTrace, stack))
        .number(chunk.constant(kJfrThreadState, JfrValues{}.text(state)));
    if (count > 0) values.number(count);
    chunk.add_event(count > 0 ? "profiler.WallClockSample" : "jdk.ExecutionSample", values);
  }

  [[nodiscard]] std::string bytes() const {
    return must(write_to_string([&](Output& out) {
      chunk.write(1'800'000'000 * kSecond, 0, 10 * kSecond, out);
      return Result<void>{};
    }));
  }

  JfrChunk chunk;

 private:
  static std::vector<JfrType> types(std::vector<JfrType> all) {
    using enum JfrField::Storage;
    for (JfrType& type : jfr_value_types()) {
      if (type.name == kJfrThread) type.fields.resize(4);  // The others are ours.
      all.push_back(std::move(type));
    }
    const JfrField start{"startTime", "long"};
    std::vector<JfrField> fields{start,
                                 {"sampledThread", kJfrThread, kPooled},
                                 {"stackTrace", kJfrStackTrace, kPooled},
                                 {"state", kJfrThreadState, kPooled}};
    all.push_back({"jdk.ExecutionSample", JfrType::Role::kEvent, fields});
    fields.push_back({"samples", "int"});
    all.push_back({"profiler.WallClockSample", JfrType::Role::kEvent, fields});
    all.push_back({"jdk.ActiveSetting",
                   JfrType::Role::kEvent,
                   {start, {"id", "long"}, {"name", kJfrString}, {"value", kJfrString}}});
    return all;
  }

  std::uint64_t symbol(std::string_view text) {
    return chunk.constant("jdk.types.Symbol", JfrValues{}.text(text));
  }
};

}  // namespace jvmbpf::test
