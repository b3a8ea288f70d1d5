// Recording only between two functions: --begin and --end.

#include <bpf/bpf.h>

#include <atomic>

#include "userspace/events/probes/hit_allowance.h"
#include "userspace/events/probes/probe_programs.h"
#include "userspace/events/probes/target_probes.h"

namespace jvmbpf {
namespace {

class RecordingWindow final : public Collector {
 public:
  explicit RecordingWindow(Session& session) : session_(session) {}

  Result<void> start(Batch& /*batch*/) override {
    TRY_VALUE(begin, ProbeName::function(session_.options.begin_function));
    TRY_VALUE(end, ProbeName::function(session_.options.end_function));
    TRY_VALUE(programs, load_window_programs(session_.source));
    programs_ = std::move(programs);
    TRY_VALUE(hits, programs_.mapped<__u64>(programs_->maps.window_hits));
    hits_ = hits;
    limit_recording(RECORD_IN_WINDOWS);
    // The end first, so that no window opens that can't close.
    TRY_VALUE(probes, TargetProbes::attach(
                          session_, kLabel,
                          {{end, programs_->progs.on_end}, {begin, programs_->progs.on_begin}}));
    probes_ = std::move(probes);
    return {};
  }

  void each_round(Batch& batch) override {
    probes_->each_round(batch);
    if (is_detached_ || !allowance_.is_spent(hits(0) + hits(1), 1)) return;
    is_detached_ = true;
    batch.lasting_notes.push_back(allowance_.detach_note(kLabel));
    limit_recording(RECORD_NEVER);
    stop();
  }

  void each_chunk(Nanos time, Batch& batch) override { probes_->each_chunk(time, batch); }
  void stop() override { probes_->stop(); }

  void finish(Nanos end, Batch& batch) override {
    probes_->finish(end, batch);
    if (hits(0) == 0) {
      batch.notes.push_back(session_.options.begin_function + " of --begin was never called");
    }
  }

 private:
  static constexpr const char* kLabel = "--begin and --end";

  [[nodiscard]] std::uint64_t hits(std::size_t index) const {
    return std::atomic_ref{hits_[index]}.load();
  }
  void limit_recording(__u32 limit) const {
    const __u32 key = 0;
    bpf_map_update_elem(bpf_map__fd(programs_->maps.window_limit), &key, &limit, BPF_ANY);
  }

  Session& session_;
  BpfPrograms<window_bpf> programs_;
  std::span<__u64> hits_;
  std::unique_ptr<TargetProbes> probes_;
  HitAllowance allowance_ = HitAllowance::for_uprobes();
  bool is_detached_ = false;
};

}  // namespace

std::unique_ptr<Collector> make_recording_window(Session& session) {
  return std::make_unique<RecordingWindow>(session);
}

}  // namespace jvmbpf
