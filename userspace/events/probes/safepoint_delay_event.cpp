// The `ttsp` event: what threads do while a safepoint waits for them.

#include <re2/re2.h>

#include <set>

#include "base/usage_error.h"
#include "userspace/events/jvms.h"
#include "userspace/events/probes/probe_programs.h"
#include "userspace/events/probes/target_probes.h"
#include "userspace/query/thread_role.h"
#include "userspace/system/cpu_events.h"

namespace jvmbpf {
namespace {

// Most safepoints gather their threads in well under a tick of the usual rate.
constexpr std::uint32_t kSafepointFrequency = 999;

class SafepointDelayEvent final : public EventSource {
 public:
  SafepointDelayEvent(Session& session, BpfPrograms<window_bpf> windows, ProbePrograms programs,
                      Nanos period)
      : session_(session),
        windows_(std::move(windows)),
        programs_(std::move(programs)),
        clocks_(programs_->progs.on_safepoint_tick, cpu_clock(period)) {}

  Result<void> attach() {
    const auto in_libjvm = [](const char* name) {
      return ProbeName{.file = "libjvm.so", .name = name};
    };
    TRY_VALUE(
        probes,
        TargetProbes::attach(
            session_, "ttsp",
            {{in_libjvm("RuntimeService::record_safepoint_synchronized"), windows_->progs.on_end},
             {in_libjvm("SafepointSynchronize::begin"), windows_->progs.on_begin},
             {in_libjvm("ThreadSafepointState::handle_polling_page_exception"),
              programs_->progs.on_arrival, true}}));
    probes_ = std::move(probes);
    return {};
  }

  [[nodiscard]] Event describe() const override {
    return {"ttsp", "ns", 0, Quantity::kOther, Timing::kInterval};
  }

  Result<void> start(Batch& /*batch*/) override {
    running_ = true;
    return clocks_.open();
  }

  void each_round(Batch& batch) override {
    probes_->each_round(batch);
    for (const Pid pid : probes_->newly_probed()) starting_.insert(pid);
    std::erase_if(starting_, [&](Pid pid) { return tell_of_threads(pid, batch); });
  }

  void each_chunk(Nanos time, Batch& batch) override {
    probes_->each_chunk(time, batch);
    if (running_) static_cast<void>(clocks_.open());  // For CPUs that come online.
  }

  void take(ProcessImage& image, const RawSample& input, StagedSample sample,
            Batch& batch) override {
    const sample_record& record = *input.header;
    // A collector's thread has other data where a Java thread has its state.
    if (jvm_of(image) && is_java_thread(record, sample)) {
      sample.duration = static_cast<Nanos>(sample.weight);
      sample.time -= sample.duration;
      batch.samples.push_back(std::move(sample));
    }
  }

  void stop() override {
    running_ = false;
    clocks_.close();
    probes_->stop();
  }
  void finish(Nanos end, Batch& batch) override { probes_->finish(end, batch); }
  [[nodiscard]] std::uint64_t map_bytes() const override { return programs_.map_bytes(); }

 private:
  // Only Java frames are named this early. The compilers run none, but can hold a safepoint up.
  static bool is_java_thread(const sample_record& record, const StagedSample& sample) {
    static const RE2 kCompiler{kCompilerThreadPattern};
    return RE2::PartialMatch(std::string{record.comm, sizeof(record.comm)}, kCompiler) ||
           std::ranges::count(sample.sites, Site::Kind::kNamed, &Site::kind) != 0;
  }

  // Has the kernel side told where this JVM's threads keep their state. False while it is starting.
  bool tell_of_threads(Pid pid, Batch& batch) {
    if (!open_pidfd(pid)) return true;
    const ProcessImage& image = session_.processes.adopt(pid, batch);
    const Jvm* jvm = jvm_of(image);
    if (jvm == nullptr || jvm->is_starting()) return image.ended.has_value();
    process_entry entry{};
    jvm->fill(entry);
    if (entry.thread_state == 0 || entry.jvm.thread.slot == 0) {
      batch.notes.push_back("ttsp leaves out process " + std::to_string(raw(pid)) +
                            ", whose threads can't be read from the kernel; see `jvmbpf doctor`");
    }
    return true;
  }

  Session& session_;
  BpfPrograms<window_bpf> windows_;
  ProbePrograms programs_;
  CpuEvents clocks_;
  std::unique_ptr<TargetProbes> probes_;
  std::set<Pid> starting_;
  bool running_ = false;
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_ttsp_event(const EventRequest& request, EventId id,
                                                     Session& session) {
  const EventOptions& options = session.options;
  if (request.min || request.every) {
    return usage_error("-e ttsp takes no options").with_hint("set its rate with -F");
  }
  if (options.java != JavaMode::kAuto && options.java != JavaMode::kOutside) {
    return usage_error("-e ttsp needs --java auto or outside");
  }
  const Nanos period = options.frequency_given ? options.period() : kSecond / kSafepointFrequency;
  TRY_VALUE(windows, load_window_programs(session.source));
  TRY_VALUE(programs, load_probe_programs(
                          session, id, {.interval = static_cast<__u64>(period)},
                          {&ProbeProgramSet::on_safepoint_tick, &ProbeProgramSet::on_arrival}));
  auto event = std::make_unique<SafepointDelayEvent>(session, std::move(windows),
                                                     std::move(programs), period);
  TRY(event->attach());
  return {std::move(event)};
}

}  // namespace jvmbpf
