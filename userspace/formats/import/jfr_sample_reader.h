#pragma once

#include <map>

#include "userspace/formats/import/jfr_constants_reader.h"

namespace jvmbpf {

// What jdk.ActiveSetting has said so far, in one writer's chunks.
struct JfrSettings {
  void take(const JfrValue& event, const JfrChunkReader& chunk);
  // 0 if it is unknown.
  [[nodiscard]] std::uint64_t period_at(Nanos time) const;

  std::map<Nanos, std::uint64_t> periods;  // Of jdk.ExecutionSample, by when each began.
  // The rest are async-profiler's.
  std::string event;
  std::optional<std::uint64_t> interval, wall_interval, depth;
};

// Turns the events of one chunk into samples.
class JfrSampleReader {
 public:
  JfrSampleReader(JfrChunkReader& chunk, JfrWriter writer, const JfrSettings& settings,
                  JfrConstantsReader& constants, ImportBuilder& builder)
      : chunk_(chunk),
        writer_(writer),
        settings_(settings),
        constants_(constants),
        builder_(builder) {}

  void take(std::string_view type, const JfrValue& event);
  [[nodiscard]] Nanos last_time() const { return last_time_; }

 private:
  void take_execution(const JfrValue& event);
  void take_wall(const JfrValue& event, std::uint32_t count);
  void take_wait(const JfrValue& event, const std::string& name, std::optional<FrameId> leaf);
  void take_own(const JfrValue& event);
  void add(const JfrValue& event, const Event& kind, Sample sample,
           std::optional<FrameId> leaf = {});

  JfrChunkReader& chunk_;
  JfrWriter writer_;
  const JfrSettings& settings_;
  JfrConstantsReader& constants_;
  ImportBuilder& builder_;
  Nanos last_time_ = 0;
};

// After the last chunk. Where the JDK has two events for one thing, the better gets our name.
void name_jfr_events(ImportBuilder& builder);

}  // namespace jvmbpf
