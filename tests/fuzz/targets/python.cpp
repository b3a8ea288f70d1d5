// All that is decoded from CPython's memory. A real one of each release is asleep, and an input is
// a list of changes to what is read from it.
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>

#include "base/file.h"
#include "symbolizer/jit/record_reader.h"
#include "symbolizer/python/frame_placer.h"
#include "symbolizer/python/thread_names.h"
#include "symbolizer/unwind/host_walker.h"
#include "tests/fuzz/targets/patched_memory.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/support/must.h"
#include "tests/support/pythons.h"

namespace jvmbpf::test {
namespace {

struct SleepingPython {
  explicit SleepingPython(const Python& python)
      : child(start_ready(python_job({python.program}, {"sleeps"}))),
        elf(must(ElfFile::open(must(open_read_only(python.program))))) {
    child.wait_for_output("asleep");
    const std::vector<std::string> words = absl::StrSplit(child.out(), absl::ByAnyChar(" \n"));
    thread_pointer = std::stoull(words.at(1));
    load_bias = std::stoull(words.at(2)) - raw(elf.find_symbol("_PyRuntime").value());
    child.wait_for(
        [&] {
          return must(read_file(proc_path(child.pid(), "stat"))).find(") S") != std::string::npos;
        },
        "its sleep");
  }

  Child child;
  ElfFile elf;
  InterpreterFile file = InterpreterFile::read(elf, true).value();
  ProcessMemory memory = must(ProcessMemory::open(child.pid()));
  std::uint64_t thread_pointer = 0, load_bias = 0;
  std::vector<Extent> pieces;
};

bool name_python_thread(const SleepingPython& python, const Memory& memory) {
  const python_layout layout = python.file.layout(python.load_bias);
  const walk_position start{.thread_pointer = python.thread_pointer};
  const RuleLookup no_rules = [](VirtAddr, unwind_rule&) { return STOP_NO_TABLE; };
  static HostWalker walker;
  const WalkResult walk = walker.run({.start = start,
                                      .stack = memory,
                                      .process = memory,
                                      .find_rule = no_rules,
                                      .thread_is_stopped = true,
                                      .python = &layout});
  FrameTable frames;
  PythonObjects objects{*python.file.release(), memory};
  PythonNamer namer{objects, frames};
  std::vector<raw_frame> stack{walk.frames.begin(), walk.frames.end()};
  stop_reason stop = walk.stop;
  FramePlacer{python.file, python.load_bias, namer, frames}.place(walk.heap_frames, stack, stop,
                                                                  [](VirtAddr) { return ""; });
  promise(stack.size() <= MAX_FRAMES, "a stack is bounded");
  const bool has_method = std::ranges::any_of(stack, [&](const raw_frame& frame) {
    return frame.kind == FRAME_NAMED &&
           frames[static_cast<FrameId>(frame.address)].name == "shop.cart.Cart.__init__";
  });
  PythonThreadNames threads{objects, layout};
  threads.meet(python.child.pid(), python.thread_pointer, false, 1);
  return threads.name(python.child.pid()) == "sleeper" && has_method;
}

std::vector<std::string> python_seeds() {
  std::vector<std::string> seeds;
  for (std::uint8_t python = 0; python < installed_pythons().size(); ++python) {
    seeds.push_back(bytes_of(python));
    for (std::uint16_t piece = 0; piece < 100; piece += 20)
      seeds.back() += bytes_of(Patch{.piece = piece, .kind = Patch::kAdd});
  }
  return seeds;
}

bool run_python(std::string_view input) {
  static const std::vector<Python> installed = installed_pythons();
  static std::map<std::size_t, SleepingPython> started;
  RecordReader reader{input};
  const std::size_t number = reader.take<std::uint8_t>() % installed.size();
  SleepingPython& python = started.try_emplace(number, installed[number]).first->second;
  if (python.pieces.empty()) {
    const ListedMemory listed{python.memory};
    name_python_thread(python, listed);
    python.pieces = listed.pieces();
  }
  const PatchedMemory memory{python.memory, python.pieces, reader.rest()};
  const bool is_named = name_python_thread(python, memory);
  promise(memory.reads() < 1'000'000, "the work is bounded");
  return is_named;
}

}  // namespace

const FuzzTarget kPythonTarget{"python", python_seeds, run_python};

}  // namespace jvmbpf::test
