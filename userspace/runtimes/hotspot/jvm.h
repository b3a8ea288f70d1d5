#pragma once

#include <optional>
#include <string>
#include <vector>

#include "symbolizer/hotspot/jvm_description.h"
#include "userspace/runtimes/hotspot/agent/api_spans.h"
#include "userspace/runtimes/hotspot/jvm_reader.h"
#include "userspace/runtimes/hotspot/jvm_supervisor.h"
#include "userspace/runtimes/hotspot/unloading_watch.h"
#include "userspace/runtimes/runtime.h"

namespace jvmbpf {

RuntimeKind hotspot_runtime(JvmOptions options, FrameTable& frames);

// One JVM as a Runtime. It joins the reading from outside with what the agent gives.
class Jvm final : public Runtime {
 public:
  Jvm(const FoundRuntime& found, const JvmOptions& options, FrameTable& frames);
  Jvm(const Jvm&) = delete;  // Its members refer to each other.

  bool begin_round(std::uint64_t round) override;
  void fill(process_entry& entry) const override;
  [[nodiscard]] std::uint32_t generated_code_directory() const override;
  [[nodiscard]] Nanos eager_until() const override { return eager_until_; }
  [[nodiscard]] const Memory* open_memory() const override {
    return reader_.memory() ? &memory() : nullptr;
  }
  std::optional<FrameId> prepare_walk(walk_position& start, WalkInput& input) override;
  std::uint64_t check_late_walk(Nanos time, WalkResult& walk) override;
  void name(const raw_frame& frame, const sample_record& sample,
            std::vector<FrameId>& out) override;
  [[nodiscard]] std::optional<std::string> sent_thread_name(
      std::span<const std::byte> bytes, std::string_view comm,
      std::string_view before) const override {
    return decode_thread_name(bytes, comm, before);
  }
  std::optional<VirtualThread> virtual_thread_of(const RawSample& sample) override;
  std::optional<std::string> thread_name(Pid inner_tid, std::string_view comm) override;
  bool take_news() override { return supervisor_.take_news(); }
  void describe(Process& process) const override;
  void deliver(StagedSample sample, const sample_record& header, Batch& batch) override {
    supervisor_.deliver(std::move(sample), header, batch);
  }
  void poll(const FindThread& find_thread, Batch& batch) override;
  void finish(Batch& batch) override { supervisor_.finish(batch); }

  // The rest is for the events of a JVM.
  [[nodiscard]] bool is_starting() const { return !supervisor_.has_plan(); }
  // These two are empty while it is starting.
  [[nodiscard]] const JvmFacts& facts() const { return supervisor_.facts(); }
  [[nodiscard]] const AgentRequest& agent_request() const { return supervisor_.request(); }
  // Null unless the JVM is walked.
  [[nodiscard]] const hotspot_layout* layout() const {
    return supervisor_.allows_walks() ? reader_.layout() : nullptr;
  }
  [[nodiscard]] const VmStructs* vm() const { return reader_.vm(); }
  // Only if vm() is not null.
  [[nodiscard]] const Memory& memory() const { return *reader_.memory(); }
  // Null while it has no agent and gets none.
  [[nodiscard]] AgentLink* agent_link();
  // Null until it has started, and if its tables can't be read.
  JvmMemoryReader* memory_reader() { return is_starting() ? nullptr : reader_.memory_reader(); }
  // Null unless the JVM is walked.
  HeapReaders* heap() { return layout() != nullptr ? reader_.heap() : nullptr; }
  // A thread's JavaThread*, or 0.
  std::uint64_t java_thread(Pid inner_tid);
  // For sample_record::epoch.
  [[nodiscard]] std::uint64_t epoch_now() const {
    return memory().get<std::uint64_t>(reader_.epoch_address()).value_or(NO_EPOCH);
  }

 private:
  void examine();
  JavaThreadNames* find_thread_names();
  bool name_by_agent(const raw_frame& frame, std::vector<FrameId>& out);

  const Pid pid_;
  FrameTable frames_;
  JvmReader reader_;
  JvmSupervisor supervisor_;
  JvmDescription description_;
  std::optional<std::string> main_;
  std::optional<thread_name_layout> thread_name_layout_;
  ApiSpanReader api_spans_;
  UnloadingWatch unloading_;  // For the samples that perf has copied.
  std::uint64_t round_ = ~std::uint64_t{0};
  Nanos eager_until_;
  bool entry_outdated_ = false;
};

}  // namespace jvmbpf
