#include "tests/hotspot/parked_jvm.h"

#include <filesystem>
#include <sstream>

#include "base/file.h"
#include "symbolizer/hotspot/name_layout.h"
#include "symbolizer/hotspot/thread_names.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace jvmbpf::test {

JvmMappings mappings_of(Pid pid) {
  return JvmMappings::find(must(read_file(proc_path(pid, "maps")))).value();
}

ParkedJvm::ParkedJvm(const Jdk& jdk, const Command& flags)
    : child_(start_ready(Command{jdk.java(), "-Xmx64m"} + flags +
                         Command{"-cp", workloads_dir() + "/classes", "workloads.Parked"})),
      jvm_(must(RunningJvm::open(child_.pid(), mappings_of(child_.pid())))) {}

void ParkedJvm::tell(const std::string& command) {
  child_.send_line(command);
  child_.wait_for_output("done " + std::to_string(++commands_) + "\n");
}

std::vector<std::string> ParkedJvm::own_stack() {
  const std::size_t seen = child_.out().size();
  tell("stack");
  std::vector<std::string> stack;
  std::istringstream lines{child_.out().substr(seen)};
  for (std::string line; std::getline(lines, line) && line.starts_with("at ");) {
    if (line.find("$$Lambda") != std::string::npos) continue;
    stack.push_back(line.substr(line.find_last_of(" /", line.find('(')) + 1));
  }
  return stack;
}

std::uint64_t ParkedJvm::word(std::uint64_t address) const {
  return memory().get<std::uint64_t>(address).value();
}

std::vector<std::uint64_t> ParkedJvm::code_heaps() const {
  if (const auto only = vm().static_address({"CodeCache::_heap"})) return {word(*only)};
  const std::uint64_t array = word(vm().static_address({"CodeCache::_heaps"}).value());
  std::vector<std::uint64_t> heaps(
      field<std::uint32_t>(array, {"GrowableArrayBase::_len", "GenericGrowableArray::_len"}));
  for (std::size_t i = 0; i < heaps.size(); ++i) {
    heaps[i] = word(field(array, {"GrowableArray<int>::_data"}) + 8 * i);
  }
  return heaps;
}

std::map<std::uint64_t, std::string> ParkedJvm::blobs() const {
  std::map<std::uint64_t, std::string> blobs;
  for (const std::uint64_t heap : code_heaps()) {
    const std::uint64_t space = heap + vm().offset({"CodeHeap::_memory"}).value();
    const auto shift = field<std::uint32_t>(heap, {"CodeHeap::_log2_segment_size"});
    const std::uint64_t end = field(space, {"VirtualSpace::_high"});
    for (std::uint64_t block = field(space, {"VirtualSpace::_low"}); block < end;) {
      const std::uint64_t length = field<std::uint32_t>(block, {"HeapBlock::Header::_length"});
      if (length == 0) break;
      if (field<std::uint8_t>(block, {"HeapBlock::Header::_used"}) != 0) {
        const std::uint64_t blob = block + vm().size_of({"HeapBlock"}).value();
        blobs[blob] = memory().c_string(field(blob, {"CodeBlob::_name"}), 200).value_or("");
      }
      block += length << shift;
    }
  }
  return blobs;
}

std::uint64_t ParkedJvm::code_begin(std::uint64_t blob) const {
  return vm().offset({"CodeBlob::_code_begin"})
             ? field(blob, {"CodeBlob::_code_begin"})
             : blob + field<std::uint32_t>(blob, {"CodeBlob::_code_offset"});
}

std::map<std::uint32_t, std::string> ParkedJvm::comms() const {
  std::map<std::uint32_t, std::string> comms;
  for (const auto& task : std::filesystem::directory_iterator{proc_path(child_.pid(), "task")}) {
    if (const auto comm = read_file(task.path() / "comm")) {
      comms[std::stoul(task.path().filename())] = comm->substr(0, comm->size() - 1);
    }
  }
  return comms;
}

ParkedJvm::Sample ParkedJvm::sample(const JavaNamer& namer) const {
  // Java calls the thread WAITING a little before it sleeps.
  std::uint64_t anchor = 0;
  wait_until(
      [&] {
        auto names = must(JavaThreadNames::create(vm(), memory()));
        for (const std::uint64_t thread : vm().java_threads(memory())) {
          const auto tid =
              field<std::uint32_t>(field(thread, {"JavaThread::_osthread", "Thread::_osthread"}),
                                   {"OSThread::_thread_id"});
          if (names.name(tid, "parked") != "parked") continue;
          anchor = thread + vm().offset({"JavaThread::_anchor"}).value();
          return field<std::int32_t>(thread, {"JavaThread::_thread_state"}) ==
                 vm().constant({"_thread_blocked"});
        }
        return false;
      },
      "the thread to sleep", 20 * kSecond);
  std::uint64_t sp = field(anchor, {"JavaFrameAnchor::_last_Java_sp"});
  std::uint64_t fp = field(anchor, {"JavaFrameAnchor::_last_Java_fp"});
  std::uint64_t pc = field(anchor, {"JavaFrameAnchor::_last_Java_pc"});
  if (pc == 0) pc = word(sp - 8);

  Sample sample;
  if (namer.epoch_address() != 0) sample.epoch = word(namer.epoch_address());
  const auto code = blobs();
  const std::uint64_t bcp_slot = java_release(vm(), memory()) == 8 ? 56 : 64;
  while (pc != word(vm().static_address({"StubRoutines::_call_stub_return_address"}).value())) {
    const auto& [blob, name] = *std::prev(code.upper_bound(pc));
    if (name == "Interpreter") {
      sample.frames.push_back({word(fp - 24), FRAME_INTERPRETED, 0, word(fp - bcp_slot)});
      sp = word(fp - 8);
      pc = word(fp + 8);
      fp = word(fp);
      continue;
    }
    const std::uint64_t id = field<std::uint32_t>(blob, {"nmethod::_compile_id"});
    sample.frames.push_back({blob, FRAME_COMPILED, 0, id << 32 | (pc - code_begin(blob))});
    sp += sizeof(sp) * field<std::uint32_t>(blob, {"CodeBlob::_frame_size"});
    pc = word(sp - 8);
    fp = word(sp - 16);
  }
  return sample;
}

std::vector<Frame> name_sample(JavaNamer& namer, const FrameTable& frames,
                               const ParkedJvm::Sample& sample) {
  std::vector<FrameId> ids;
  namer.begin_batch();
  for (const raw_frame& frame : sample.frames) namer.append(frame, sample.epoch, ids);
  std::vector<Frame> named;
  named.reserve(ids.size());
  for (const FrameId id : ids) named.push_back(frames[id]);
  return named;
}

}  // namespace jvmbpf::test
