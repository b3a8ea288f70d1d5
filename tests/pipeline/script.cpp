#include "tests/pipeline/script.h"

#include <unistd.h>

#include <array>
#include <stdexcept>
#include <utility>

#include "symbolizer/unwind/host_walker.h"
#include "tests/support/must.h"
#include "userspace/formats/recording/recording_reader.h"

extern "C" int apple(int x) { return x + 1; }
extern "C" int pear(int x) { return x * 3; }
extern "C" int plum(int x) { return x ^ 5; }

namespace jvmbpf::test {
namespace {

constexpr std::uint64_t kPage = 4096;
constexpr std::uint64_t kStackPointer = 0x7000'0000;

template <typename T>
void append_bytes(std::vector<std::byte>& record, const T& object) {
  const auto bytes = std::as_bytes(std::span{&object, 1});
  record.insert(record.end(), bytes.begin(), bytes.end());
}

void append_stack_copy(const Tick& tick, sample_record& header, std::vector<std::byte>& record) {
  std::array<__u64, USER_REGISTERS> registers{};
  registers[REG_SP] = kStackPointer;
  append_bytes(record, position_at(VirtAddr{tick.unwalked_pc}, registers, 0));
  const std::size_t end = record.size() + kPage;
  for (const std::uint64_t word : tick.stack_copy) append_bytes(record, word);
  record.resize(end);
  header.stack_start = kStackPointer;
  header.stack_size = kPage;
  header.flags = SAMPLE_HAS_STACK;
  header.stop = STOP_NEEDS_TABLE;
}

}  // namespace

Script& Script::add(Pid pid, decltype(SidebandEvent::what) what) {
  rounds_.back().events.push_back({time_ += kMillisecond, pid, std::move(what)});
  return *this;
}

Script& Script::exec(Pid pid, const std::string& program) {
  return add(pid, SidebandEvent::Renamed{program, true});
}

Script& Script::fork(Pid child, Pid parent) { return add(child, SidebandEvent::Forked{parent}); }
Script& Script::exit(Pid pid) { return add(pid, SidebandEvent::Exited{}); }
Script& Script::lose_events() { return add(Pid{}, SidebandEvent::EventsLost{}); }

Script& Script::map(Pid pid, Place place, int (*function)(int)) {
  const auto address = reinterpret_cast<std::uintptr_t>(function);
  for (const MappedRange& own : must(read_executable_maps(static_cast<Pid>(::getpid())))) {
    if (address < raw(own.start) || address >= raw(own.end)) continue;
    const FileOffset offset{raw(own.offset) + address - raw(own.start)};
    return add(pid,
               MappedRange{VirtAddr{place}, VirtAddr{place + kPage}, offset, own.inode, own.path});
  }
  throw std::runtime_error("the function is in no mapping");
}

Script& Script::tick(const Tick& tick) {
  const std::uint32_t tid = tick.tid != 0 ? tick.tid : raw(tick.pid);
  sample_record header{.time = static_cast<__u64>(time_ += kMillisecond),
                       .image = tick.image,
                       .epoch = NO_EPOCH,
                       .pid = raw(tick.pid),
                       .tid = tid,
                       .inner_tid = tid,
                       .thread_start = tick.thread_start,
                       .user_depth = static_cast<__u16>(tick.stack.size() + tick.callers.size()),
                       .stop = static_cast<__u8>(tick.stop)};
  header.version = tick.version;
  tick.comm.copy(header.comm, sizeof(header.comm) - 1);
  std::vector<std::byte> bytes;
  for (const std::uint64_t address : tick.stack) {
    append_bytes(bytes, raw_frame{address, FRAME_NATIVE, FRAME_EXACT_PC, 0});
  }
  for (const raw_frame& frame : tick.callers) append_bytes(bytes, frame);
  if (tick.unwalked_pc != 0) append_stack_copy(tick, header, bytes);
  append_bytes(bytes, header);
  rounds_.back().records.push_back(std::move(bytes));
  return *this;
}

Script& Script::lose(const std::string& cause, std::uint64_t count) {
  rounds_.back().lost[cause] += count;
  return *this;
}

Script& Script::next_round() {
  rounds_.emplace_back();
  return *this;
}

Result<void> Script::record(const RecordHooks& hooks) const {
  ReplaySource replay = source();
  return jvmbpf::record({}, nullptr, hooks, &replay);
}

Profile Script::profile() const {
  std::string bytes;
  must(record({.output = [&](std::string_view more) {
    bytes += more;
    return Result<void>{};
  }}));
  return read_back(bytes);
}

Profile read_back(const std::string& bytes) {
  Profile profile;
  RecordingReader reader{profile};
  must(reader.feed(bytes));
  must(reader.finish("the recording"));
  return profile;
}

std::vector<std::string> samples_of(const Profile& profile) {
  std::vector<std::string> lines;
  for (const Sample& sample : profile.samples) {
    std::string frames;
    for (StackId id = sample.stack; id != kEmptyStack; id = profile.stacks[raw(id)].parent) {
      frames.insert(0, ";" + std::string{profile.frames[profile.stacks[raw(id)].frame].name});
    }
    if (sample.cut != 0) frames.insert(0, ";[cut: " + profile.cut_reasons[sample.cut] + "]");
    const Thread& thread = profile.threads[raw(sample.thread)];
    lines.push_back(profile.processes[raw(thread.process)].name + "/" + thread.name + frames);
  }
  return lines;
}

}  // namespace jvmbpf::test
