// `malloc` in processes that are no JVMs. Each call hits a uprobe, so the guard applies.

#include <atomic>

#include "bpf/malloc_abi.h"
#include "bpf/sampler_abi.h"
#include "skeletons/native_malloc_bpf.h"
#include "userspace/events/allocation_request.h"
#include "userspace/events/probes/hit_counter.h"
#include "userspace/events/probes/target_probes.h"

namespace jvmbpf {
namespace {

class NativeMalloc final : public Collector {
 public:
  NativeMalloc(Session& session, native_malloc_config config)
      : session_(session), config_(config) {}

  Result<void> start(Batch& /*batch*/) override {
    TRY_VALUE(programs, open_programs<native_malloc_bpf>(session_.source));
    programs_ = std::move(programs);
    programs_->rodata_native->native = config_;
    TRY(programs_.load());
    TRY_VALUE(state, programs_.mapped<native_malloc_state>(programs_->maps.native_states));
    state_ = state.data();
    const auto& progs = programs_->progs;
    std::vector<WantedProbe> wanted;
    for (const auto& [function, program] : {std::pair{"malloc", progs.on_malloc},
                                            {"calloc", progs.on_calloc},
                                            {"realloc", progs.on_realloc},
                                            {"aligned_alloc", progs.on_memalign},
                                            {"memalign", progs.on_memalign},
                                            {"posix_memalign", progs.on_posix_memalign}}) {
      wanted.push_back({.name = {.name = function},
                        .program = program,
                        .is_optional = true,
                        .spares_jvms = true});
    }
    TRY_VALUE(probes, TargetProbes::attach(session_, kLabel, std::move(wanted)));
    probes_ = std::move(probes);
    state_->running = 1;
    return {};
  }

  void each_round(Batch& batch) override {
    probes_->each_round(batch);
    if (state_->running == 0 || !allowance_.is_spent(std::atomic_ref{state_->hits}.load(), 1))
      return;
    batch.lasting_notes.push_back(allowance_.detach_note(kLabel));
    stop();
  }

  void each_chunk(Nanos time, Batch& batch) override { probes_->each_chunk(time, batch); }

  void stop() override {
    state_->running = 0;
    probes_->stop();
  }

  void finish(Nanos end, Batch& batch) override { probes_->finish(end, batch); }
  [[nodiscard]] std::uint64_t map_bytes() const override { return programs_.map_bytes(); }

 private:
  static constexpr const char* kLabel = "malloc outside JVMs";

  Session& session_;
  native_malloc_config config_;
  BpfPrograms<native_malloc_bpf> programs_;
  native_malloc_state* state_ = nullptr;
  std::unique_ptr<TargetProbes> probes_;
  HitAllowance allowance_ = HitAllowance::for_uprobes();
};

}  // namespace

std::unique_ptr<Collector> make_native_malloc(EventId id, Session& session) {
  const auto request = AllocationRequest::of(session.options.events);

  return std::make_unique<NativeMalloc>(session, native_malloc_config{raw(id), request.interval});
}

}  // namespace jvmbpf
