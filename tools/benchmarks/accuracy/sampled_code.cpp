#include "tools/benchmarks/accuracy/sampled_code.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <filesystem>

#include "base/file.h"
#include "base/mapped_memory.h"
#include "symbolizer/hotspot/walk_layout.h"
#include "symbolizer/unwind/host_walker.h"
#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

int thread_named(Pid pid, const std::string& name) {
  for (const auto& task : std::filesystem::directory_iterator{proc_path(pid, "task")}) {
    const auto comm = read_file(task.path() / "comm");
    if (comm && *comm == name + "\n") return std::stoi(task.path().filename());
  }
  throw std::runtime_error("the JVM has no thread " + name);
}

}  // namespace

void sample_compiled_code(const Child& child, const RunningJvm& jvm, const std::string& thread,
                          int samples, const std::function<void(const raw_frame&)>& visit) {
  constexpr std::size_t kBufferBytes = 1 << 20;  // Holds them all, so it never wraps round.
  struct Record {
    perf_event_header header;
    std::uint64_t ip;
  };
  perf_event_attr clock{
      .type = PERF_TYPE_SOFTWARE, .size = sizeof(clock), .config = PERF_COUNT_SW_CPU_CLOCK};
  clock.sample_period = 200'003;
  clock.sample_type = PERF_SAMPLE_IP;
  clock.exclude_kernel = 1;
  const Fd event{static_cast<int>(
      ::syscall(SYS_perf_event_open, &clock, thread_named(child.pid(), thread), -1, -1, 0))};
  if (!event) throw_errno("cannot open a perf event");
  const std::size_t page = ::sysconf(_SC_PAGESIZE);
  const MappedMemory buffer =
      must(MappedMemory::map(event.get(), page + kBufferBytes, PROT_READ | PROT_WRITE));
  auto& control = *buffer.data<perf_event_mmap_page>();
  const char* records = buffer.data<char>() + page;

  const hotspot_layout layout = must(read_walk_layout(jvm.vm(), jvm.memory()));
  HostWalker walker;
  const auto visit_if_compiled = [&](std::uint64_t ip) {
    if (ip - layout.code_cache.begin >= layout.code_cache.size) return;
    const WalkResult walk =
        walker.run({.start = position_at(VirtAddr{ip}, std::array<__u64, USER_REGISTERS>{}, 0),
                    .stack = StackCopy{{}, {}},
                    .process = jvm.memory(),
                    .find_rule = [](VirtAddr, unwind_rule&) { return STOP_NO_TABLE; },
                    .jvm = &layout,
                    .max_depth = 1});
    for (const raw_frame& frame : walk.frames) {
      if (frame.kind == FRAME_COMPILED && (frame.flags & FRAME_OUTER_ONLY) == 0) visit(frame);
    }
  };
  std::size_t read = 0;
  child.wait_for(
      [&] {
        while (samples > 0 && read < std::atomic_ref{control.data_head}.load()) {
          const auto& record = *reinterpret_cast<const Record*>(records + read);
          read += record.header.size;
          if (record.header.type != PERF_RECORD_SAMPLE) continue;
          --samples;
          visit_if_compiled(record.ip);
        }
        return samples == 0;
      },
      "the samples");
}

}  // namespace jvmbpf::test
