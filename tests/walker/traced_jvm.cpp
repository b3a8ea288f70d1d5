#include "tests/walker/traced_jvm.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "tests/support/must.h"
#include "tests/walker/machine.h"

namespace jvmbpf::test {
namespace {

std::map<pid_t, Nanos> thread_cpu_times(const std::string& proc) {
  std::map<pid_t, Nanos> times;
  for (const auto& task : std::filesystem::directory_iterator{proc + "/task"}) {
    std::ifstream{task.path() / "schedstat"} >> times[std::stoi(task.path().filename())];
  }
  return times;
}

std::vector<pid_t> busiest_threads(const Child& jvm, const std::string& proc) {
  auto before = thread_cpu_times(proc);
  jvm.wait_for_cpu(100 * kMillisecond);
  auto after = thread_cpu_times(proc);
  std::vector<pid_t> threads;
  threads.reserve(after.size());
  for (const auto& [thread, time] : after) threads.push_back(thread);
  std::ranges::sort(threads, {}, [&](pid_t thread) { return before[thread] - after[thread]; });
  return threads;
}

ElfFile open_elf(const std::string& path) {
  return must(ElfFile::open(Fd{::open(path.c_str(), O_RDONLY | O_CLOEXEC)}));
}

ElfFile copy_elf(const Memory& memory, std::uint64_t start, std::uint64_t end) {
  std::string image(end - start, '\0');
  Fd file{::memfd_create("image", MFD_CLOEXEC)};
  if (!memory.read(VirtAddr{start}, image.data(), image.size()) ||
      ::write(file.get(), image.data(), image.size()) < 0) {
    throw std::runtime_error{"cannot copy the vDSO"};
  }
  return must(ElfFile::open(std::move(file)));
}

}  // namespace

TracedJvm::TracedJvm(const Child& jvm)
    : proc_("/proc/" + jvm.pid_text()),
      memory_(must(ProcessMemory::open(jvm.pid()))),
      rules_([this](VirtAddr pc, unwind_rule& rule) { return find_rule(pc, rule); }) {
  const std::vector<pid_t> threads = busiest_threads(jvm, proc_);
  read_mappings();
  read_layout();
  // A compiler's thread runs stubs too.
  const auto is_method = [](raw_frame frame) {
    return frame.kind == FRAME_INTERPRETED || frame.kind == FRAME_COMPILED;
  };
  for (const pid_t thread : threads) {
    seize(thread);
    if (std::ranges::any_of(walk().frames, is_method)) return;
    trace(PTRACE_DETACH, thread, pending_signal_);
  }
  throw std::runtime_error{"no thread has Java frames"};
}

TracedJvm::~TracedJvm() { ::ptrace(PTRACE_DETACH, thread_, nullptr, pending_signal_); }

void TracedJvm::read_mappings() {
  std::ifstream maps{proc_ + "/maps"};
  for (std::string line; std::getline(maps, line);) {
    std::uint64_t start = 0;
    Mapping mapping{};
    char dash = 0;
    std::string access;
    std::string skipped;
    std::istringstream{line} >> std::hex >> start >> dash >> mapping.end >> access >>
        mapping.offset >> skipped >> skipped >> mapping.path;
    if (access[2] == 'x' && !mapping.path.empty()) mappings_.try_emplace(start, std::move(mapping));
  }
}

void TracedJvm::read_layout() {
  for (const auto& [start, mapping] : mappings_) {
    if (!mapping.path.ends_with("/libjvm.so")) continue;
    const ElfFile libjvm = open_elf(mapping.path);
    const auto text = libjvm.section(".text")->header;
    libjvm_path_ = mapping.path;
    libjvm_bias_ = start - mapping.offset + text.sh_offset - text.sh_addr;
    layout_ = must(read_walk_layout(must(VmStructs::read(memory_, libjvm, libjvm_bias_)), memory_));
  }
}

stop_reason TracedJvm::find_rule(VirtAddr pc, unwind_rule& rule) {
  auto found = mappings_.upper_bound(raw(pc));
  if (found == mappings_.begin() || (--found)->second.end <= raw(pc)) return STOP_NO_MAPPING;
  auto& [start, mapping] = *found;
  if (!mapping.table) {
    mapping.table = std::make_unique<UnwindTable>(
        mapping.path == "[vdso]" ? copy_elf(memory_, start, mapping.end) : open_elf(mapping.path));
  }
  rule = mapping.table->rule_at(FileOffset{raw(pc) - start + mapping.offset});
  return STOP_NONE;
}

void TracedJvm::seize(pid_t thread) {
  thread_ = thread;
  pending_signal_ = 0;
  trace(PTRACE_SEIZE, thread_);
  interrupt();
}

// Returns the signal that stopped the thread, or 0 for an interruption.
int TracedJvm::wait_for_stop() {
  int status = 0;
  if (::waitpid(thread_, &status, __WALL) != thread_ || !WIFSTOPPED(status)) {
    throw std::runtime_error{"the traced thread ended"};
  }
  position_ = position_of_thread(thread_);
  const int signal = status >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(status);
  pending_signal_ = signal == SIGTRAP ? 0 : signal;
  return signal;
}

void TracedJvm::interrupt() {
  trace(PTRACE_INTERRUPT, thread_);
  wait_for_stop();
}

bool TracedJvm::step() {
  const bool delivers_signal = pending_signal_ != 0;
  trace(PTRACE_SINGLESTEP, thread_, pending_signal_);
  return wait_for_stop() == SIGTRAP && !delivers_signal;
}

void TracedJvm::run_briefly() {
  trace(PTRACE_CONT, thread_, pending_signal_);
  ::usleep(500);
  interrupt();
  read_mappings();
}

std::vector<std::uint64_t> TracedJvm::symbols(std::span<const std::string_view> names) const {
  std::vector<std::uint64_t> addresses;
  for (const auto address : open_elf(libjvm_path_).find_symbols(names)) {
    if (address) addresses.push_back(raw(*address) + libjvm_bias_);
  }
  return addresses;
}

WalkResult TracedJvm::walk() {
  return walker_.run({position_, memory_, memory_, rules_, &layout_, DEFAULT_MAX_FRAMES, true});
}

ReplayCase TracedJvm::capture() {
  return capture_walk({position_, memory_, memory_, rules_, &layout_, DEFAULT_MAX_FRAMES, true});
}

std::string TracedJvm::blob_name(std::uint64_t blob) const {
  const auto name = memory_.get<std::uint64_t>(blob - layout_.blob.blob + layout_.blob.name);
  return memory_.c_string(name.value_or(0), 256).value_or("interpreter");
}

}  // namespace jvmbpf::test
