// `malloc` in processes that are no JVMs. Each call hits a uprobe, so the guard applies.

#include <atomic>

#include "base/embedded.h"
#include "bpf/malloc_abi.h"
#include "userspace/record/events/memory/allocation_request.h"
#include "userspace/record/events/probes/hit_counter.h"
#include "userspace/record/events/probes/target_probes.h"
#include "userspace/record/kernel/sampler.h"
#include "userspace/record/options.h"

EMBEDDED_FILE(native_malloc_object)

namespace jvmbpf {
namespace {

class NativeMalloc final : public Collector {
 public:
  NativeMalloc(Session& session, native_malloc_config config)
      : session_(session), config_(config) {}

  Result<void> start(Batch& /*batch*/) override {
    std::vector<WantedProbe> wanted;
    for (const auto& [function, program] : {std::pair{"malloc", "on_malloc"},
                                            {"calloc", "on_calloc"},
                                            {"realloc", "on_realloc"},
                                            {"aligned_alloc", "on_memalign"},
                                            {"memalign", "on_memalign"},
                                            {"posix_memalign", "on_posix_memalign"}}) {
      wanted.push_back({.name = {.name = function},
                        .programs = &programs_,
                        .program = program,
                        .is_optional = true,
                        .spares_jvms = true});
    }
    TRY_VALUE(programs, session_.sampler.open_programs(native_malloc_object()));
    programs_ = std::move(programs);
    programs_.set_constants(".rodata.native", config_);
    TRY(programs_.load());
    TRY_VALUE(state, programs_.mapped<native_malloc_state>("native_states"));
    state_ = state.data();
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
  BpfPrograms programs_;
  native_malloc_state* state_ = nullptr;
  std::unique_ptr<TargetProbes> probes_;
  HitAllowance allowance_ = HitAllowance::for_uprobes();
};

}  // namespace

std::unique_ptr<Collector> make_native_malloc(Session& session) {
  const auto request = AllocationRequest::of(session.options.events);
  if (!request.allocated) return nullptr;
  return std::make_unique<NativeMalloc>(
      session, native_malloc_config{raw(*request.allocated), request.interval});
}

}  // namespace jvmbpf
