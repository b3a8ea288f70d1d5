#include <bpf/bpf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/memory.h"
#include "base/usage_error.h"
#include "bpf/waits/io_calls.h"
#include "userspace/events/waits/peer_name.h"
#include "userspace/events/waits/wait_source.h"

namespace jvmbpf {
namespace {

struct IoSystemCall {
  std::string_view name;
  int number;
  int returns_bytes;
};
#define IO_CALL_ROW(name, number, returns_bytes) IoSystemCall{#name, number, returns_bytes},
constexpr std::array kIoSystemCalls{IO_SYSTEM_CALLS(IO_CALL_ROW)};

constexpr std::int64_t kLastUserError = 511;  // Above are the kernel's own, for a call to restart.

std::string io_path(std::string_view parts, bool is_cut) {
  std::string path;
  while (!parts.empty()) {
    const std::string_view part = parts.substr(0, parts.find('\0'));
    path.insert(0, "/" + std::string{part});
    parts.remove_prefix(std::min(part.size() + 1, parts.size()));
  }
  return is_cut ? "..." + path : path;
}

std::string io_peer(const io_call& call) {
  if (call.peer_port == 0) return fmt::format("[unconnected socket on port {}]", call.own_port);
  return peer_name(call.name, call.target == IO_INET6, call.peer_port);
}

std::string io_target_name(const io_call& call) {
  const std::string_view name{call.name, std::min<std::size_t>(call.name_size, IO_NAME_BYTES)};
  switch (call.target) {
    case IO_FILE:
      return io_path(name, call.name_is_cut != 0);
    case IO_PIPE:
      return "[pipe]";
    case IO_INET:
    case IO_INET6:
      return io_peer(call);
    case IO_UNIX:
      if (name.empty()) return "[unix socket]";
      if (name.front() == '\0') return fmt::format("unix:@{}", name.substr(1));
      return fmt::format("unix:{}", name.substr(0, name.find('\0')));
    case IO_OTHER_SOCKET:
      return "[socket]";
    default:
      return "[closed]";
  }
}

class IoEvent final : public WaitSource {
 public:
  IoEvent(Session& session, WaitPrograms programs)
      : WaitSource(session, std::move(programs), 0), frames_(session.frames) {}

  [[nodiscard]] Event describe() const override {
    return {"io", "ns", 0, Quantity::kIoTime, Timing::kInterval, LeafKind::kPathOrPeer};
  }

  void each_chunk(Nanos time, Batch& batch) override {
    WaitSource::each_chunk(time, batch);
    if (budget().highest_threshold() > 0 && !std::exchange(has_thinned_, true)) {
      batch.notes.emplace_back(
          "io: there were too many calls to keep each, so short ones were sampled and weighted; "
          "times are right, but counts and spans are incomplete: raise min=");
    }
    const int put_off_calls = bpf_map__fd(kernel().programs->maps.put_off_calls);
    if (std::array<std::uint64_t, 2> key{};
        bpf_map_get_next_key(put_off_calls, nullptr, &key) == 0) {
      batch.notes.emplace_back(
          "io lacks the calls of virtual threads that were under way at the start or the end, or "
          "were interrupted: -e wall has them");
    }
  }

 private:
  void add_event_frames(StagedSample& sample, const RawSample& input) override {
    std::erase_if(sample.sites, [](const Site& site) { return site.kind == Site::Kind::kKernel; });
    const auto call = input.payload_as<io_call>();
    const std::string name = call ? io_target_name(*call) : "[unknown]";
    sample.sites.insert(
        sample.sites.begin(),
        Site::named(frames_.lease().intern({.name = name, .kind = FrameKind::kLabel})));
    sample.state = static_cast<ThreadState>(wait_detail{.bits = input.header->detail[1]}.is.state);
  }

  void found_polling(Pid tid, VirtAddr address) override {
    const auto memory = ProcessMemory::open(tid);
    const auto fd = (memory ? memory->get<std::int32_t>(raw(address)) : std::nullopt).value_or(-1);
    bpf_map_update_elem(bpf_map__fd(kernel().programs->maps.polled_descriptors), &tid, &fd,
                        BPF_ANY);
  }

  void close(const StagedSample& stack, Nanos since, Nanos until, const RawSample* end,
             Batch& batch) override {
    Span span{.kind = "io",
              .name = std::string{frames_[static_cast<FrameId>(stack.sites.front().value)].name},
              .start = since,
              .duration = until - since};
    if (end == nullptr) span.details["result"] = "unfinished";
    if (const auto call = end != nullptr ? end->payload_as<io_call>() : std::nullopt)
      describe_call(*call, span);
    batch.spans.push_back({std::move(span), stack.thread->process, stack.thread});
  }

  static void describe_call(const io_call& call, Span& span) {
    const auto* kind = std::ranges::find(kIoSystemCalls, call.system_call, &IoSystemCall::number);
    if (kind == kIoSystemCalls.end()) return;
    span.details["call"] = kind->name;
    if (call.result < -kLastUserError) {
      span.details["result"] = "interrupted";
    } else if (call.result < 0) {
      span.details["result"] = std::strerror(static_cast<int>(-call.result));
    } else if (kind->returns_bytes != 0) {
      span.details["bytes"] = std::to_string(call.result);
    }
  }

  FrameTable& frames_;
  bool has_thinned_ = false;
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_io_event(const EventRequest& request, EventId id,
                                                   Session& session) {
  if (request.every) return usage_error("-e io takes no every=").with_hint("use min=TIME");
  const wait_config config{.min = static_cast<__u64>(request.min.value_or(kMillisecond)),
                           .event = raw(id)};
  TRY_VALUE(kernel, WaitPrograms::load(session.source, config,
                                       {&WaitProgramSet::on_thread_exit,
                                        &WaitProgramSet::on_io_exit, &WaitProgramSet::on_io_entry},
                                       &WaitProgramSet::list_io));
  auto event = std::make_unique<IoEvent>(session, std::move(kernel));
  TRY(event->attach());
  return {std::move(event)};
}

}  // namespace jvmbpf
