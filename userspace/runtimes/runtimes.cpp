#include "userspace/runtimes/runtimes.h"

#include <algorithm>

namespace jvmbpf {

Runtimes::Member& Runtimes::member_for(const RuntimeKind& kind) {
  const auto place = std::ranges::lower_bound(members_, &kind, {}, &Member::kind);
  if (place != members_.end() && place->kind == &kind) return *place;
  return *members_.insert(place, {&kind, nullptr});
}

void Runtimes::add(const RuntimeKind& kind, std::unique_ptr<Runtime> runtime) {
  member_for(kind).runtime = std::move(runtime);
  open_.clear();
  for (const Member& member : members_) {
    if (member.runtime) open_.push_back(member.runtime.get());
  }
}

bool Runtimes::has(const RuntimeKind& kind) const {
  return std::ranges::any_of(
      members_, [&](const Member& member) { return member.kind == &kind && member.runtime; });
}

bool Runtimes::has_heap_frames() const {
  return std::ranges::any_of(members_, [](const Member& member) {
    return member.kind->has_heap_frames && member.runtime;
  });
}

bool Runtimes::begin_round(std::uint64_t round) {
  bool has_news = false;
  for (Runtime* each : open_) has_news |= each->begin_round(round);
  return has_news;
}

void Runtimes::fill(process_entry& entry) const {
  for (const Runtime* each : open_) each->fill(entry);
  entry.eager_until = static_cast<__u64>(eager_until());
}

std::uint32_t Runtimes::generated_code_directory() const {
  for (const auto& [kind, runtime] : members_) {
    const auto directory = runtime ? runtime->generated_code_directory() : kind->unopened_code;
    if (directory != DIRECTORY_FRAME_POINTERS) return directory;
  }
  return DIRECTORY_FRAME_POINTERS;
}

Nanos Runtimes::eager_until() const {
  Nanos until = 0;
  for (const Runtime* each : open_) until = std::max(until, each->eager_until());
  return until;
}

const Memory* Runtimes::open_memory() const {
  return first([](Runtime& each) { return each.open_memory(); });
}

std::optional<FrameId> Runtimes::prepare_walk(walk_position& start, WalkInput& input) {
  std::optional<FrameId> passed;
  for (Runtime* each : open_) {
    if (const auto frame = each->prepare_walk(start, input)) passed = frame;
  }
  return passed;
}

std::uint64_t Runtimes::check_late_walk(Nanos time, WalkResult& walk) {
  std::uint64_t epoch = NO_EPOCH;
  for (Runtime* each : open_) epoch = std::min(epoch, each->check_late_walk(time, walk));
  return epoch;
}

void Runtimes::meet(const RawSample& sample) {
  for (Runtime* each : open_) each->meet(sample);
}

void Runtimes::place_frames(const RawSample& sample, WalkedStack& walked) {
  for (Runtime* each : open_) each->place_frames(sample, walked);
}

void Runtimes::name(const raw_frame& frame, const sample_record& sample,
                    std::vector<FrameId>& out) {
  for (Runtime* each : open_) each->name(frame, sample, out);
}

std::optional<std::string> Runtimes::sent_thread_name(std::span<const std::byte> bytes,
                                                      std::string_view comm,
                                                      std::string_view before) const {
  return first([&](Runtime& each) { return each.sent_thread_name(bytes, comm, before); });
}

std::optional<VirtualThread> Runtimes::virtual_thread_of(const RawSample& sample) {
  return first([&](Runtime& each) { return each.virtual_thread_of(sample); });
}

std::optional<std::string> Runtimes::thread_name(Pid inner_tid, std::string_view comm) {
  return first([&](Runtime& each) { return each.thread_name(inner_tid, comm); });
}

std::optional<RuntimeLock> Runtimes::awaited_lock(const RawSample& sample) const {
  return first([&](Runtime& each) { return each.awaited_lock(sample); });
}

bool Runtimes::take_news() {
  bool has_news = false;
  for (Runtime* each : open_) has_news |= each->take_news();
  return has_news;
}

void Runtimes::describe(Process& process) const {
  for (const Runtime* each : open_) each->describe(process);
}

void Runtimes::deliver(StagedSample sample, const sample_record& header, Batch& batch) {
  if (open_.empty()) return Runtime::deliver(std::move(sample), header, batch);
  open_.front()->deliver(std::move(sample), header, batch);
}

void Runtimes::poll(const FindThread& find_thread, Batch& batch) {
  for (Runtime* each : open_) each->poll(find_thread, batch);
}

void Runtimes::finish(Batch& batch) {
  for (Runtime* each : open_) each->finish(batch);
}

}  // namespace jvmbpf
