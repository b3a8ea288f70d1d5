// The `http` event: a sample and a span for each request that the target serves.

#include <bpf/bpf.h>

#include <atomic>
#include <cstring>
#include <limits>

#include "base/clock.h"
#include "base/units.h"
#include "skeletons/http_bpf.h"
#include "userspace/events/event_source.h"
#include "userspace/events/http/open_requests.h"
#include "userspace/events/http/routes.h"
#include "userspace/events/waits/handoffs.h"
#include "userspace/events/waits/virtual_thread_sampler.h"
#include "userspace/profile/request_span.h"

namespace jvmbpf {
namespace {

constexpr const char* kLostRequests = "too many requests";
constexpr Nanos kCheckOpenRequestsEvery = 10 * kSecond;

class HttpEvent final : public EventSource {
 public:
  HttpEvent(Session& session, EventId id, BpfPrograms<http_bpf> programs,
            std::shared_ptr<Handoffs> handoffs, Nanos min)
      : session_(session),
        id_(id),
        programs_(std::move(programs)),
        handoffs_(std::move(handoffs)),
        min_(min) {
    virtual_threads_->set_wanted(std::bind_front(&OpenRequests::virtual_threads, &open_));
  }

  Result<void> open_ring() {
    TRY_VALUE(lost, programs_.mapped<__u64>(programs_->maps.lost_requests));
    lost_in_kernel_ = lost.data();
    ring_.reset(ring_buffer__new(bpf_map__fd(programs_->maps.http_ring), on_record, this, nullptr));
    if (!ring_) return Error::from_errno("cannot map the ring of requests");
    return {};
  }

  [[nodiscard]] Event describe() const override {
    return {.name = "http",
            .unit = "ns",
            .quantity = Quantity::kRequestTime,
            .timing = Timing::kInterval,
            .sees_only = min_ > 0 ? "those of at least " + format_duration(min_) : ""};
  }

  Result<void> start(Batch& /*batch*/) override {
    const auto& all = programs_->progs;
    // In this order, so that nothing is kept of a socket whose end could be missed.
    for (const bpf_program* program :
         {all.on_socket_gone, all.on_socket_state, all.on_segment, all.on_socket_call}) {
      TRY_VALUE(link, attach_program(program));
      links_.push_back(std::move(link));
    }
    return {};
  }

  void each_round(Batch& batch) override {
    batch_ = &batch;
    handoffs_->each_round();
    bytes_left_ = HTTP_RING_BYTES;
    ring_buffer__consume(ring_.get());
    if (const std::uint64_t lost = std::atomic_ref{*lost_in_kernel_}.exchange(0)) {
      batch.lost[kLostRequests] += lost;
    }
  }

  void take(ProcessImage& image, const RawSample& /*input*/, StagedSample sample,
            Batch& batch) override {
    if (record_.virtual_id != 0)
      sample.thread = Labeller::virtual_thread(*image.sampled, {record_.virtual_id}, batch);
    if (auto& known = processes_[image.sampled->key].process; known.expired())
      known = image.sampled;
    open_.add(record_, image.sampled->key, sample.thread, ended_);
  }

  void each_chunk(Nanos time, Batch& batch) override {
    if (time < next_check_ || links_.empty()) return;
    next_check_ = time + kCheckOpenRequestsEvery;
    drop_those_that_ended_unseen(time - kSecond, batch);
    absl::erase_if(processes_, [](const auto& entry) { return entry.second.process.expired(); });
  }

  // So that the routes of a process that runs for months are those of today.
  void end_file(Batch& /*batch*/) override {
    processes_.clear();
    has_told_of_arrivals_ = false;
  }

  void stop() override {
    stopped_at_ = now();
    while (!links_.empty()) links_.pop_back();
  }

  void finish(Nanos end, Batch& batch) override {
    drop_those_that_ended_unseen(now(), batch);
    open_.finish(end, ended_);
  }

  [[nodiscard]] std::uint64_t map_bytes() const override {
    return programs_.map_bytes() + handoffs_->map_bytes(handoffs_.use_count());
  }

 private:
  struct ServingProcess {
    std::weak_ptr<SampledProcess> process;
    Routes routes{};
  };

  static int on_record(void* context, void* bytes, std::size_t size) {
    auto& event = *static_cast<HttpEvent*>(context);
    http_record& record = event.record_;
    std::memcpy(&record, bytes, std::min(size, sizeof(record)));
    if (record.kind == HTTP_CLOSED) {
      // Its reply may have gone unseen.
      const bool is_late = static_cast<Nanos>(record.thread.time) >= event.stopped_at_;
      if (!is_late) event.open_.add(record, 0, nullptr, event.ended_);
    } else {
      event.session_.resolver.resolve(RawSample{.header = &record.thread}, *event.batch_);
    }
    event.bytes_left_ -= std::min(size, event.bytes_left_);
    return event.bytes_left_ > 0 ? 0 : -1;
  }

  // The ring may have been full, or the table of connections.
  void drop_those_that_ended_unseen(Nanos read_before, Batch& batch) {
    std::vector<OpenRequests::Probe> gone = open_.open_since(read_before);
    std::erase_if(gone, [&](const OpenRequests::Probe& probe) {
      http_connection known{};
      bpf_map_lookup_elem(bpf_map__fd(programs_->maps.connections), &probe.socket, &known);
      return known.first_seen == probe.first_seen && known.replies == probe.oldest;
    });
    each_round(batch);  // The ends of some have only just been sent.
    for (const OpenRequests::Probe& probe : gone) open_.give_up(probe, ended_);
  }

  void add_request(const HttpRequest& request, RequestEnd how, Nanos end) {
    if (how == RequestEnd::kLost) {
      ++batch_->lost[kLostRequests];
      return;
    }
    const http_head& head = request.head;
    const auto start = static_cast<Nanos>(head.arrived);
    if (end - start < std::max<Nanos>(min_, 1)) return;
    if (head.arrived == head.read_at && !std::exchange(has_told_of_arrivals_, true)) {
      batch_->notes.emplace_back(
          "http: the arrival of some requests was not seen, so they are timed from their first "
          "read");
    }
    const std::string route = processes_[request.process_key].routes.route_of(
        {.name = {head.name, std::min<std::size_t>(head.name_size, sizeof(head.name))},
         .is_cut = head.name_is_cut != 0,
         .was_found = request.status != 404});
    const FrameId leaf = session_.frames.lease().intern({.name = route, .kind = FrameKind::kLabel});
    batch_->samples.push_back({.thread = request.thread,
                               .time = start,
                               .duration = end - start,
                               .weight = static_cast<std::uint64_t>(end - start),
                               .cpu = request.cpu,
                               .event = id_,
                               .sites = {Site::named(leaf)}});
    const std::string status = how == RequestEnd::kUnfinished ? "unfinished"
                               : request.status != 0          ? std::to_string(request.status)
                                                              : "unanswered";
    Span span = request_span(route, {start, end},
                             {.status = status,
                              .trace = {head.trace, head.has_trace != 0 ? sizeof(head.trace) : 0},
                              .unread = static_cast<Nanos>(head.read_at) - start,
                              .served = request.served});
    const auto process = processes_[request.process_key].process.lock();
    if (process && request.virtual_id == 0) {
      for (const auto& [time, thread] :
           handoffs_->take_tasks_for(*process, request.tid, request.served, *batch_)) {
        batch_->spans.push_back({task_span(span, time), thread->process, thread});
      }
    }
    batch_->spans.push_back({std::move(span), request.thread->process, request.thread});
  }

  Session& session_;
  const EventId id_;
  BpfPrograms<http_bpf> programs_;
  std::shared_ptr<Handoffs> handoffs_;
  std::shared_ptr<VirtualThreadSampler> virtual_threads_ =
      session_.shared_or_new<VirtualThreadSampler>(session_);
  const Nanos min_;
  std::unique_ptr<ring_buffer, DeleteWith<ring_buffer__free>> ring_;
  std::vector<BpfLink> links_;
  __u64* lost_in_kernel_ = nullptr;

  Batch* batch_ = nullptr;  // These three are of the round.
  std::size_t bytes_left_ = 0;
  http_record record_{};

  OpenRequests open_;
  const OpenRequests::Ended ended_ = std::bind_front(&HttpEvent::add_request, this);
  absl::flat_hash_map<std::uint64_t, ServingProcess> processes_;  // By SampledProcess::key.
  Nanos next_check_ = 0;
  Nanos stopped_at_ = std::numeric_limits<Nanos>::max();
  bool has_told_of_arrivals_ = false;
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_http_event(const EventRequest& request, EventId id,
                                                     Session& session) {
  if (request.every) return usage_error("-e http takes no every=").with_hint("use min=TIME");
  TRY_VALUE(programs, open_programs<http_bpf>(session.source));
  programs->rodata_http->http_event = raw(id);
  TRY(programs.load());
  TRY_VALUE(handoffs, Handoffs::of(session));
  auto event = std::make_unique<HttpEvent>(session, id, std::move(programs), std::move(handoffs),
                                           request.min.value_or(0));
  TRY(event->open_ring());
  return {std::move(event)};
}

}  // namespace jvmbpf
