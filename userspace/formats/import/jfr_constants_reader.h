#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/formats/import/jfr_chunk_reader.h"

namespace jvmbpf {

// The writers give the same events and frame types different meanings.
enum class JfrWriter : std::uint8_t { kJdk, kAsyncProfiler, kJvmbpf };
bool declares_frame_type(JfrChunkReader& chunk, std::string_view description);
JfrWriter writer_of(JfrChunkReader& chunk);

// The processes of one file, by pid.
class JfrProcesses {
 public:
  explicit JfrProcesses(ImportBuilder& builder) : builder_(builder) {}

  // From jdk.JVMInformation. That JVM is then the current one.
  void describe(const JfrValue& event);
  // The one whose chunks are being read.
  ProcessId current();
  ProcessId named(Pid pid, const std::string& name);
  [[nodiscard]] bool have_pids() const;

 private:
  ImportBuilder& builder_;
  std::optional<ProcessId> current_;
  absl::flat_hash_map<std::pair<Pid, std::string>, ProcessId> known_;
};

// Turns one chunk's threads, stacks and classes into the profile's, each once.
class JfrConstantsReader {
 public:
  JfrConstantsReader(JfrWriter writer, JfrProcesses& processes, ImportBuilder& builder)
      : writer_(writer), processes_(processes), builder_(builder) {}

  struct Stack : ImportedStack {
    bool lacks_constants = false;
  };

  ThreadId thread(const JfrValue& thread);
  ProcessId process(const JfrValue& thread);
  Stack stack(const JfrValue& trace);
  FrameId class_label(const JfrValue& type);

  std::size_t depth_limit = SIZE_MAX;  // async-profiler cuts a stack there without saying so.
  bool tells_interpreted = true;       // Its older releases call every Java frame that.

 private:
  struct KnownFrame {
    FrameId id{};
    std::string cut_reason{};  // If it is no code, but says why the walk ended.
    bool lacks_constants = false;
  };

  KnownFrame read_frame(const JfrValue& frame);

  JfrWriter writer_;
  JfrProcesses& processes_;
  ImportBuilder& builder_;
  absl::flat_hash_map<const void*, ThreadId> threads_;
  absl::flat_hash_map<const void*, Stack> stacks_;
  absl::flat_hash_map<const void*, FrameId> classes_;
  absl::flat_hash_map<std::string_view, KnownFrame> frames_;
};

// "package.Class.method".
std::string jfr_method_name(const JfrValue& method);

}  // namespace jvmbpf
