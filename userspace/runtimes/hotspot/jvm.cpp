#include "userspace/runtimes/hotspot/jvm.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/clock.h"
#include "base/thread_work.h"
#include "symbolizer/hotspot/flush_stub.h"
#include "userspace/runtimes/hotspot/java_command.h"
#include "userspace/runtimes/hotspot/jvm_facts.h"

namespace jvmbpf {
namespace {

// Names can be read only while their code and their process live. So each sample is read at once
// while a JVM is young, and for a while after its code was unloaded faster than we read it.
constexpr Nanos kEagerFor = 3 * kSecond;

// Such a JVM frees code all the time, also while the recorder is busy with its first samples.
bool has_full_code_cache(const VmStructs& vm, const Memory& memory, const JvmMemoryReader& reader) {
  const auto reserved = vm.flag<std::uint64_t>(memory, "ReservedCodeCacheSize");
  return reserved && reader.read().code_cache.value_or(0) >= *reserved / 4 * 3;
}

static_assert(JavaNamer::kNoEpoch == NO_EPOCH);

}  // namespace

RuntimeKind hotspot_runtime(JvmOptions options, FrameTable& frames) {
  return {.is_its_file = [](std::string_view path) { return base_name(path) == "libjvm.so"; },
          .open =
              [options = std::move(options), &frames](const FoundRuntime& found) {
                return std::make_unique<Jvm>(found, options, frames);
              },
          // Until its exec, a JVM's child is in generated code that may keep no frame pointers.
          .unopened_code = DIRECTORY_UNWALKED_JAVA};
}

Jvm::Jvm(const FoundRuntime& found, const JvmOptions& options, FrameTable& frames)
    : pid_(found.pid),
      frames_(frames.lease()),
      reader_(found, frames_),
      supervisor_(pid_, options, frames_),
      main_(main_class_or_jar(pid_)),
      eager_until_(found.started == 0 ? 0 : found.started + kEagerFor) {}

void Jvm::examine() {
  const Result<ProcessMemory>& opened = reader_.memory();
  if (!opened && opened.error().code() != ESRCH && opened.error().code() != ENOENT) {
    return supervisor_.do_without_java(opened.error());
  }
  const TimeoutWatch timeouts;
  const auto read = reader_.read_layout();
  if ((!read && (read.error().code() == EAGAIN || timeouts.has_seen_one())) || !opened) {
    return supervisor_.spare_young_jvm();
  }
  JvmFacts found = read_jvm_facts(pid_, vm(), memory());
  found.layout_known = static_cast<bool>(read);
  supervisor_.make_plan(found, vm(), memory());
  if (vm() == nullptr) return;
  description_ = describe_jvm(*vm(), memory());
  find_thread_names();
  if (has_full_code_cache(*vm(), memory(), *memory_reader())) eager_until_ = now() + 10 * kEagerFor;
}

bool Jvm::begin_round(std::uint64_t round) {
  if (std::exchange(round_, round) != round) {
    if (is_starting()) examine();
    reader_.begin_round();
  }
  entry_outdated_ |= supervisor_.take_entry_outdated();
  return std::exchange(entry_outdated_, false);
}

void Jvm::fill(process_entry& entry) const {
  supervisor_.fill(entry);
  if (layout() == nullptr) return;
  entry.has_jvm = 1;
  entry.jvm = *layout();
  entry.thread_state = vm()->offset({"JavaThread::_thread_state"}).value_or(0);
  if (thread_name_layout_) entry.thread_names = *thread_name_layout_;
  entry.epoch_address = reader_.epoch_address();
}

std::uint32_t Jvm::generated_code_directory() const {
  if (layout() != nullptr) return DIRECTORY_FRAME_POINTERS;
  // A JIT that keeps no frame pointers leaves a stale one, which would skip frames.
  return is_starting() ? DIRECTORY_MISSING : DIRECTORY_UNWALKED_JAVA;
}

std::optional<FrameId> Jvm::prepare_walk(walk_position& start, WalkInput& input) {
  input.jvm = layout();
  const auto caller =
      is_starting() ? caller_of_flush_stub(start, input.process, input.stack) : std::nullopt;
  if (!caller) return std::nullopt;
  start = *caller;
  return frames_.intern({.name = kFlushStubName, .kind = FrameKind::kJvm});
}

// If classes were unloaded meanwhile, others may have their addresses, so the stack ends at its
// first Java frame.
std::uint64_t Jvm::check_late_walk(Nanos time, WalkResult& walk) {
  const auto first_java = std::ranges::find_if(
      walk.frames, [](const raw_frame& frame) { return frame.kind != FRAME_NATIVE; });
  if (first_java == walk.frames.end() || layout() == nullptr || reader_.epoch_address() == 0) {
    return NO_EPOCH;
  }
  if (const auto word = memory().get<std::uint64_t>(reader_.epoch_address())) {
    if (const auto epoch = unloading_.epoch_at(time, *word, now())) return *epoch;
  }
  walk.frames = {walk.frames.begin(), first_java};
  walk.stop = STOP_JAVA_UNKNOWN_CODE;
  return NO_EPOCH;
}

// The agent's map still has code that went before we could read it.
bool Jvm::name_by_agent(const raw_frame& frame, std::vector<FrameId>& out) {
  JvmAgent* agent = supervisor_.agent();
  if (agent == nullptr || agent->namer() == nullptr || frame.kind != FRAME_COMPILED) return false;
  const auto published = agent->namer()->name_compiled(frame);
  const auto is_named = [&](FrameId id) { return (frames_[id].flags & kFrameUnnamed) == 0; };
  if (published.empty() || !std::ranges::all_of(published, is_named)) return false;
  out.pop_back();  // It was `[unloaded]`.
  out.insert(out.end(), published.begin(), published.end());
  return true;
}

void Jvm::name(const raw_frame& frame, const sample_record& sample, std::vector<FrameId>& out) {
  reader_.catch_up_with(static_cast<Nanos>(sample.time));
  JavaNamer* namer = reader_.namer();
  if (namer == nullptr || namer->append(frame, sample.epoch, out) || name_by_agent(frame, out))
    return;
  if (const auto time = static_cast<Nanos>(sample.time); time > eager_until_ - kSecond) {
    eager_until_ = time + 10 * kEagerFor;
    entry_outdated_ = true;
  }
}

JavaThreadNames* Jvm::find_thread_names() {
  JavaThreadNames* names = reader_.thread_names();
  if (names != nullptr && !thread_name_layout_) {
    thread_name_layout_ = names->layout();
    entry_outdated_ = true;
  }
  return names;
}

std::uint64_t Jvm::java_thread(Pid inner_tid) {
  JavaThreadNames* names = find_thread_names();
  return names != nullptr ? names->find_thread(raw(inner_tid)) : 0;
}

std::optional<VirtualThread> Jvm::virtual_thread_of(const RawSample& sample) {
  ::thread_name waiting;
  std::span<const std::byte> name = sample.java_name;
  if (sample.thread_is_waiting && thread_name_layout_ &&
      thread_name_layout_->running_object != thread_name_layout_->thread_object) {
    waiting = reader_.thread_names()->running_on(sample.header->inner_tid);
    name = std::as_bytes(std::span{&waiting, 1});
  }
  const std::uint64_t id = virtual_id_in(name);
  if (id == 0) return std::nullopt;
  // An empty name would fit any `comm`, and so let a stale one pass.
  return VirtualThread{id, decode_thread_name(name, kUnnamedVirtualThread).value_or("")};
}

std::optional<std::string> Jvm::thread_name(Pid inner_tid, std::string_view comm) {
  JavaThreadNames* names = find_thread_names();
  return names != nullptr ? names->name(raw(inner_tid), comm) : std::nullopt;
}

void Jvm::describe(Process& process) const {
  if (main_ || !description_.main.empty()) process.name = main_.value_or(description_.main);
  process.jvm = JvmInfo{.version = description_.version,
                        .vm_name = description_.vm_name,
                        .flags = description_.flags};
  supervisor_.describe(process);
}

void Jvm::poll(const FindThread& find_thread, Batch& batch) {
  reader_.forget_unused_code(now());
  supervisor_.poll(batch);
  if (AgentLink* link = agent_link()) api_spans_.read(*link, find_thread, batch);
}

AgentLink* Jvm::agent_link() {
  JvmAgent* agent = supervisor_.agent();
  return agent != nullptr ? &agent->link() : nullptr;
}

}  // namespace jvmbpf
