#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/frame_table.h"
#include "bpf/sampler_abi.h"
#include "symbolizer/hotspot/debug_info_switch.h"
#include "symbolizer/hotspot/java_namer.h"
#include "symbolizer/hotspot/jvm_description.h"
#include "symbolizer/hotspot/jvm_memory.h"
#include "symbolizer/hotspot/thread_names.h"
#include "userspace/profile/model.h"
#include "userspace/record/jvm/jvm_agent.h"
#include "userspace/record/options.h"
#include "userspace/record/process/mapped_files.h"

namespace jvmbpf {

// One JVM during a recording: decides how it is profiled, and names its frames. The reader's.
class Jvm {
 public:
  // `code` is a mapping of `libjvm`. `started` is 0 for a JVM that is older than the recording.
  Jvm(Pid pid, Nanos started, const MappedRange& code, const MappedFile& libjvm,
      const RecordOptions& options, FrameTable& frames);
  Jvm(const Jvm&) = delete;  // Its members refer to each other.

  // Before each sample. `round` changes once per group of samples, when all of them have been
  // taken. True if the kernel side's entry must be published again.
  bool begin_round(std::uint64_t round);
  // In every round, sampled or not: reads the agent, and adds the samples that waited for it.
  void poll(Batch& batch);
  // Adds a sample to this batch, or to a later one if it must wait for the agent.
  void deliver(StagedSample sample, const sample_record& header, Batch& batch);
  // Adds the samples that still wait, and undoes what was done to the JVM.
  void finish(Batch& batch);

  [[nodiscard]] bool is_starting() const { return !plan_; }
  // Null unless the JVM is walked.
  [[nodiscard]] const hotspot_layout* layout() const;
  [[nodiscard]] const VmStructs* vm() const { return vm_ ? &*vm_ : nullptr; }
  // Only if vm() is not null.
  [[nodiscard]] const Memory& memory() const { return *memory_; }
  // 0 while it is starting, and if unknown.
  [[nodiscard]] int release() const { return facts_.release; }
  void fill(process_entry& entry) const;
  // Null while it has no agent and gets none.
  [[nodiscard]] AgentLink* agent_link() { return agent_ ? &agent_->link() : nullptr; }
  // Null until it has started, and if its tables can't be read.
  JvmMemoryReader* memory_reader();

  void name(const raw_frame& frame, const sample_record& sample, std::vector<FrameId>& out);
  std::optional<std::string> thread_name(Pid inner_tid, std::string_view comm);

  // Whether describe() has something new to say.
  bool take_news() { return std::exchange(has_news_, false); }
  void describe(Process& process) const;

 private:
  Result<void> read_layout();
  void make_plan();
  void renew_namer();
  void follow_agent();
  void do_without_agent(const Error& cause);
  [[nodiscard]] signal_mode wanted_signals() const;

  const Pid pid_;
  const RecordOptions& options_;
  FrameTable frames_;
  FrameTable namer_frames_ = frames_.lease();
  Result<ProcessMemory> memory_;
  Result<ElfFile> libjvm_;
  std::uint64_t load_bias_ = 0;

  std::optional<VmStructs> vm_;
  std::optional<hotspot_layout> layout_;
  std::optional<JavaNamer> namer_;
  std::optional<JavaThreadNames> thread_names_;
  std::optional<DebugInfoSwitch> debug_info_;
  std::optional<JvmMemoryReader> memory_reader_;
  JvmFacts facts_;
  std::optional<JavaPlan> plan_;
  JvmDescription description_;
  std::optional<std::string> main_;

  std::optional<JvmAgent> agent_;
  Nanos attach_at_ = 0;
  signal_mode signals_ = SIGNAL_NEVER;
  bool walk_is_distrusted_ = false;
  bool had_agent_ = false;
  AuditScore score_;
  std::vector<std::string> agent_notes_;

  std::uint64_t round_ = ~std::uint64_t{0};
  Nanos eager_until_;
  bool entry_outdated_ = false;
  bool has_news_ = true;
};

}  // namespace jvmbpf
