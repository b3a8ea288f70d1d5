#pragma once

#include <memory>
#include <vector>

#include "userspace/runtimes/runtime.h"

namespace jvmbpf {

// The runtimes of one process, as one. It may have several: Python can load a JVM, and a JVM
// Python. Where they would differ, the one that comes first in the table is heard.
class Runtimes final : public Runtime {
 public:
  // Tells that the process maps such a file, whether or not its runtime can be opened.
  void expect(const RuntimeKind& kind) { member_for(kind); }
  void add(const RuntimeKind& kind, std::unique_ptr<Runtime> runtime);
  [[nodiscard]] bool has(const RuntimeKind& kind) const;
  [[nodiscard]] bool has_heap_frames() const;
  [[nodiscard]] bool empty() const { return open_.empty(); }
  template <typename T>
  [[nodiscard]] T* find() const {
    return first([](Runtime& each) { return dynamic_cast<T*>(&each); });
  }

  bool begin_round(std::uint64_t round) override;
  void fill(process_entry& entry) const override;
  [[nodiscard]] std::uint32_t generated_code_directory() const override;
  [[nodiscard]] Nanos eager_until() const override;
  [[nodiscard]] const Memory* open_memory() const override;
  std::optional<FrameId> prepare_walk(walk_position& start, WalkInput& input) override;
  std::uint64_t check_late_walk(Nanos time, WalkResult& walk) override;
  void meet(const RawSample& sample) override;
  void place_frames(const RawSample& sample, WalkedStack& walked) override;
  void name(const raw_frame& frame, const sample_record& sample,
            std::vector<FrameId>& out) override;
  [[nodiscard]] std::optional<std::string> sent_thread_name(std::span<const std::byte> bytes,
                                                            std::string_view comm,
                                                            std::string_view before) const override;
  std::optional<VirtualThread> virtual_thread_of(const RawSample& sample) override;
  std::optional<std::string> thread_name(Pid inner_tid, std::string_view comm) override;
  [[nodiscard]] std::optional<RuntimeLock> awaited_lock(const RawSample& sample) const override;
  bool take_news() override;
  void describe(Process& process) const override;
  void deliver(StagedSample sample, const sample_record& header, Batch& batch) override;
  void poll(const FindThread& find_thread, Batch& batch) override;
  void finish(Batch& batch) override;

 private:
  struct Member {
    const RuntimeKind* kind;
    std::unique_ptr<Runtime> runtime;  // Null until it is opened.
  };

  Member& member_for(const RuntimeKind& kind);
  // The first answer that is not null or empty.
  template <typename Ask>
  [[nodiscard]] std::invoke_result_t<Ask, Runtime&> first(Ask ask) const {
    for (Runtime* each : open_) {
      if (auto answer = ask(*each)) return answer;
    }
    return {};
  }

  std::vector<Member> members_;  // Both in the order of the table.
  std::vector<Runtime*> open_;
};

}  // namespace jvmbpf
