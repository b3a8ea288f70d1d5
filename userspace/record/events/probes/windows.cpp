// Recording only between two functions: --begin and --end, and the `ttsp` event.

#include <bpf/bpf.h>

#include <atomic>
#include <set>

#include "base/embedded.h"
#include "base/usage_error.h"
#include "userspace/record/events/probes/hit_counter.h"
#include "userspace/record/events/probes/target_probes.h"
#include "userspace/record/kernel/cpu_events.h"
#include "userspace/record/pipeline/resolver.h"
#include "userspace/record/target/target.h"

namespace jvmbpf {

EMBEDDED_FILE(window_object)

namespace {

// Most safepoints gather their threads in well under a tick of the usual rate.
constexpr std::uint32_t kSafepointFrequency = 999;

Result<BpfPrograms> load_window_programs(const Session& session) {
  TRY_VALUE(programs, session.sampler.open_programs(window_object()));
  TRY(programs.load());
  return std::move(programs);
}

class RecordingWindow final : public Collector {
 public:
  explicit RecordingWindow(Session& session) : session_(session) {}

  Result<void> start(Batch& /*batch*/) override {
    TRY_VALUE(begin, ProbeName::function(session_.options.begin_function));
    TRY_VALUE(end, ProbeName::function(session_.options.end_function));
    TRY_VALUE(programs, load_window_programs(session_));
    programs_ = std::move(programs);
    TRY_VALUE(hits, programs_.mapped<__u64>("window_hits"));
    hits_ = hits;
    limit_recording(RECORD_IN_WINDOWS);
    // The end first, so that no window opens that can't close.
    TRY_VALUE(probes,
              TargetProbes::attach(session_, kLabel,
                                   {{end, &programs_, "on_end"}, {begin, &programs_, "on_begin"}}));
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
    bpf_map_update_elem(programs_.map_fd("window_limit"), &key, &limit, BPF_ANY);
  }

  Session& session_;
  BpfPrograms programs_;
  std::span<__u64> hits_;
  std::unique_ptr<TargetProbes> probes_;
  HitAllowance allowance_ = HitAllowance::for_uprobes();
  bool is_detached_ = false;
};

class SafepointDelayEvent final : public EventSource {
 public:
  SafepointDelayEvent(Session& session, BpfPrograms windows, BpfPrograms programs, Nanos period)
      : session_(session),
        windows_(std::move(windows)),
        programs_(std::move(programs)),
        clocks_(programs_, "on_safepoint_tick", cpu_clock(period)) {}

  Result<void> attach() {
    const auto in_libjvm = [](const char* name) {
      return ProbeName{.file = "libjvm.so", .name = name};
    };
    TRY_VALUE(
        probes,
        TargetProbes::attach(
            session_, "ttsp",
            {{in_libjvm("RuntimeService::record_safepoint_synchronized"), &windows_, "on_end"},
             {in_libjvm("SafepointSynchronize::begin"), &windows_, "on_begin"},
             {in_libjvm("ThreadSafepointState::handle_polling_page_exception"), &programs_,
              "on_arrival", true}}));
    probes_ = std::move(probes);
    return {};
  }

  [[nodiscard]] Event describe() const override { return {"ttsp", "ns"}; }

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

  void take(ProcessImage& image, const sample_record& record, StagedSample sample,
            Batch& batch) override {
    // A collector's thread has other data where a Java thread has its state.
    if (image.sampled->jvm && is_java_thread(record, sample)) {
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
    return std::string_view{record.comm, sizeof(record.comm)}.find("Compiler") !=
               std::string::npos ||
           std::ranges::count(sample.sites, Site::Kind::kNamed, &Site::kind) != 0;
  }

  // Tells the kernel side where this JVM's threads keep their state. False while it is starting.
  bool tell_of_threads(Pid pid, Batch& batch) {
    const auto handle = open_pidfd(pid);
    if (!handle) return true;
    const ProcessImage& image = session_.resolver.adopt(pid, batch);
    const Jvm* jvm = image.sampled->jvm.get();
    if (jvm == nullptr || jvm->is_starting()) return image.ended.has_value();
    const bool is_walked = jvm->layout() != nullptr && jvm->layout()->thread.slot != 0;
    const auto offset = is_walked ? jvm->vm()->offset({"JavaThread::_thread_state"}) : std::nullopt;
    const int key = handle->get();
    if (!offset || bpf_map_update_elem(programs_.map_fd("state_offsets"), &key, &*offset, 0) != 0) {
      batch.notes.push_back("ttsp leaves out process " + std::to_string(raw(pid)) +
                            ", whose threads can't be read from the kernel; see `jvmbpf doctor`");
    }
    return true;
  }

  Session& session_;
  BpfPrograms windows_;
  BpfPrograms programs_;
  CpuEvents clocks_;
  std::unique_ptr<TargetProbes> probes_;
  std::set<Pid> starting_;
  bool running_ = false;
};

}  // namespace

std::unique_ptr<Collector> make_recording_window(Session& session) {
  return std::make_unique<RecordingWindow>(session);
}

Result<std::unique_ptr<EventSource>> make_ttsp_event(const EventRequest& request, EventId id,
                                                     Session& session) {
  const RecordOptions& options = session.options;
  if (request.min || request.every) {
    return usage_error("-e ttsp takes no options").with_hint("set its rate with -F");
  }
  if (options.java != JavaMode::kAuto && options.java != JavaMode::kOutside) {
    return usage_error("-e ttsp needs --java auto or outside");
  }
  const Nanos period = options.frequency_given ? options.period() : kSecond / kSafepointFrequency;
  TRY_VALUE(windows, load_window_programs(session));
  TRY_VALUE(programs, load_probe_programs(session, id, {.interval = static_cast<__u64>(period)},
                                          {"on_safepoint_tick", "on_arrival"}));
  auto event = std::make_unique<SafepointDelayEvent>(session, std::move(windows),
                                                     std::move(programs), period);
  TRY(event->attach());
  return {std::move(event)};
}

}  // namespace jvmbpf
