// All that is decoded from a JVM's memory. A real JVM of each release is stopped, and an input is a
// list of changes to what is read from it.
#include <absl/strings/str_split.h>

#include <array>
#include <csignal>
#include <map>

#include "base/file.h"
#include "symbolizer/elf/elf_file.h"
#include "symbolizer/hotspot/event_log.h"
#include "symbolizer/hotspot/jvm_description.h"
#include "symbolizer/hotspot/jvm_memory.h"
#include "symbolizer/hotspot/memory/direct_buffers.h"
#include "symbolizer/hotspot/memory/holder_search.h"
#include "symbolizer/hotspot/memory/jvm_areas.h"
#include "symbolizer/hotspot/monitor_owners.h"
#include "symbolizer/hotspot/thread_names.h"
#include "symbolizer/hotspot/walk_layout.h"
#include "symbolizer/jit/record_reader.h"
#include "tests/fuzz/targets/patched_memory.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/hotspot/parked_jvm.h"
#include "tests/support/must.h"
#include "userspace/ledger/glibc_malloc.h"
#include "userspace/runtimes/hotspot/heap_readers.h"
#include "userspace/runtimes/hotspot/timeline/jit_parser.h"
#include "userspace/runtimes/hotspot/timeline/pause_parser.h"

namespace jvmbpf::test {
namespace {

// A JVM whose memory stands still, and what samples of it would hold.
struct StoppedJvm {
  explicit StoppedJvm(const Jdk& jdk)
      : parked(jdk, {"-Xbatch", "-XX:TieredStopAtLevel=1"}), release(jdk.major) {
    constexpr std::size_t kCompiledFrames = 6;
    parked.tell("gc");
    if (release >= jdk::kVirtualThreads) parked.tell("virtual");
    parked.tell("nested");
    FrameTable frames;
    methods = parked.sample(must(JavaNamer::create(parked.vm(), parked.memory(), frames)));
    parked.child().signal(SIGSTOP);
    const Pid pid = parked.child().pid();
    pages = must(ResidentPages::read(pid, must(open_read_only(proc_path(pid, "pagemap"))),
                                     now() + 60 * kSecond));
    for (const auto& [blob, name] : parked.blobs()) {
      if (name.starts_with("StubRoutines") || name.ends_with("adapters")) {
        if (stubs.frames.size() < 4) stubs.frames.push_back({blob + 900, FRAME_STUB, 0, blob});
      }
      if (name != "nmethod") continue;
      const std::uint64_t id_at = blob + parked.vm().offset({"nmethod::_compile_id"}).value();
      const std::uint64_t id = parked.memory().get<std::uint32_t>(id_at).value();
      if (compiled.frames.size() == kCompiledFrames) compiled.frames.erase(compiled.frames.begin());
      compiled.frames.push_back({blob, FRAME_COMPILED, FRAME_EXACT_PC, id << 32 | 100});
    }
  }

  ParkedJvm parked;
  int release;
  JvmMappings mappings = mappings_of(parked.child().pid());
  ElfFile libjvm = must(ElfFile::open(must(open_read_only(mappings.libjvm_path))));
  ResidentPages pages;
  ParkedJvm::Sample methods, compiled, stubs;
  std::map<std::size_t, std::vector<Extent>> pieces;  // That each decoding reads.
};

struct Decoding {
  const StoppedJvm& jvm;
  const VmStructs& vm;
  const Memory& memory;
};

bool name_frames(const Decoding& from, const ParkedJvm::Sample& sample) {
  FrameTable frames;
  auto namer = JavaNamer::create(from.vm, from.memory, frames);
  bool named = false;
  // An earlier epoch makes the namer check that each class is still the sampled one.
  for (const std::uint64_t epoch : {sample.epoch, sample.epoch + 1}) {
    if (!namer) break;
    namer->begin_batch();
    for (const raw_frame& frame : sample.frames) {
      std::vector<FrameId> ids;
      named |= namer->append(frame, epoch, ids);
      promise(!ids.empty() && ids.size() <= 256, "a frame has a name, and bounded inlining");
    }
  }
  return named;
}

bool name_threads(const Decoding& from) {
  auto names = JavaThreadNames::create(from.vm, from.memory);
  bool named = false;
  for (const auto& [tid, comm] : from.jvm.parked.comms()) named |= names && names->name(tid, comm);
  return named;
}

bool read_heap(const Decoding& from) {
  const auto layout = NameLayout::read(from.vm, from.memory);
  const auto names = JavaThreadNames::create(from.vm, from.memory);
  const auto walk = read_walk_layout(from.vm, from.memory);
  if (!layout || !names || !walk) return false;
  HeapReaders heap{from.vm, from.memory, *layout, names->layout(), *walk};
  std::vector<std::uint64_t> threads = from.vm.java_threads(from.memory);
  threads.resize(std::min<std::size_t>(threads.size(), 8));
  for (const std::uint64_t thread : threads) (void)heap.locks.awaited_by(thread, true);
  if (!heap.containers.are_in_use()) return from.jvm.release < jdk::kVirtualThreads;
  HostWalker walker;
  const auto sample = heap.unmounted.sample({.quota = 16}, walker, 0, 64);
  return sample && !sample->threads.empty();
}

bool read_memory_owners(const Decoding& from) {
  constexpr Nanos kPatience = 30 * kMillisecond;
  const auto layout = NameLayout::read(from.vm, from.memory);
  const auto names = JavaThreadNames::create(from.vm, from.memory);
  if (!layout || !names) return false;
  const ResidentMemory resident{from.memory, from.jvm.pages};
  (void)MallocArenas::read(resident, from.jvm.pages, now() + kPatience);
  JavaObjects objects{from.vm, from.memory, *layout, names->layout()};
  (void)DirectBuffers{objects}.read(now() + kPatience);
  (void)find_holders(objects, std::array{SoughtObject{8}}, now() + 3 * kPatience, 64 << 20);
  const JvmAreas areas =
      JvmAreas::find(from.vm, from.memory, ResidentMemory{from.memory, from.jvm.pages, true});
  return !areas.metaspace(from.memory).empty();
}

bool parse_log_entries(const std::vector<LogEntry>& entries) {
  std::vector<Span> spans =
      PauseParser{"G1", 17}.parse({entries}, {entries}, {"System.gc()", {{1, 2}}});
  CompilationParser compilations;
  for (const LogEntry& entry : entries) {
    for (const auto& span : {compilations.parse(entry), parse_deoptimization(entry)}) {
      if (span) spans.push_back(*span);
    }
  }
  for (const Span& span : spans) promise(span.duration >= 0, "no span ends before its start");
  return !spans.empty();
}

std::vector<LogEntry> log_entries(const Decoding& from) {
  EventLogs logs = EventLogs::find(from.vm, from.memory);
  std::vector<LogEntry> entries;
  for (auto* log : {&logs.heap, &logs.operations, &logs.compilations, &logs.deoptimizations}) {
    for (int round = 0; *log && round < 2; ++round) {
      for (LogEntry& entry : (*log)->read().entries) entries.push_back(std::move(entry));
    }
  }
  return entries;
}

bool read_facts(const Decoding& from) {
  (void)JvmMemoryReader{from.vm, from.memory}.read();
  (void)MonitorOwners{}.find(from.vm, from.memory, 3);
  return describe_jvm(from.vm, from.memory).release != 0;
}

constexpr std::array<bool (*)(const Decoding&), 9> kDecodings{
    [](const Decoding& from) { return name_frames(from, from.jvm.methods); },
    [](const Decoding& from) { return name_frames(from, from.jvm.compiled); },
    [](const Decoding& from) { return name_frames(from, from.jvm.stubs); },
    [](const Decoding& from) { return parse_log_entries(log_entries(from)); },
    [](const Decoding& from) { return static_cast<bool>(read_walk_layout(from.vm, from.memory)); },
    name_threads,
    read_heap,
    read_memory_owners,
    read_facts};
constexpr std::uint8_t kDamagedTables = kDecodings.size();  // All of them, with a damaged layout.
constexpr std::uint8_t kLogText = kDamagedTables + 1;       // The input is the logs' entries.

bool decode(const StoppedJvm& jvm, std::size_t decoding, const Memory& memory) {
  if (decoding != kDamagedTables) return kDecodings[decoding]({jvm, jvm.parked.vm(), memory});
  const auto vm = VmStructs::read(memory, jvm.libjvm, jvm.mappings.libjvm_start);
  bool decoded = static_cast<bool>(vm);
  for (const auto each : kDecodings) decoded &= vm && each({jvm, *vm, jvm.parked.memory()});
  return decoded;
}

StoppedJvm& stopped_jvm(std::size_t number) {
  static const std::vector<Jdk> jdks = installed_jdks();
  static std::map<std::size_t, StoppedJvm> jvms;
  return jvms.try_emplace(number % jdks.size(), jdks[number % jdks.size()]).first->second;
}

std::vector<std::string> hotspot_seeds() {
  std::vector<std::string> seeds;
  for (std::uint8_t jdk = 0; jdk < installed_jdks().size(); ++jdk) {
    for (std::uint8_t decoding = 0; decoding <= kDamagedTables; ++decoding) {
      seeds.push_back(bytes_of(jdk) + bytes_of(decoding));
      for (std::uint16_t piece = 0; piece < 40; piece += 10) {
        seeds.back() += bytes_of(Patch{.piece = piece, .kind = Patch::kAdd});
      }
    }
    const StoppedJvm& jvm = stopped_jvm(jdk);
    std::string text = bytes_of(jdk) + bytes_of(kLogText);
    for (const LogEntry& entry : log_entries({jvm, jvm.parked.vm(), jvm.parked.memory()})) {
      text += entry.text + '\0';
    }
    seeds.push_back(text);
  }
  return seeds;
}

bool run_hotspot(std::string_view input) {
  RecordReader reader{input};
  StoppedJvm& jvm = stopped_jvm(reader.take<std::uint8_t>());
  const std::size_t decoding = reader.take<std::uint8_t>() % (kLogText + 1);
  if (decoding == kLogText) {
    std::vector<LogEntry> entries;
    for (const absl::string_view text : absl::StrSplit(std::string{reader.rest()}, '\0')) {
      entries.push_back({std::ssize(entries), std::string{text}});
    }
    return parse_log_entries(entries);
  }
  std::vector<Extent>& pieces = jvm.pieces[decoding];
  if (pieces.empty()) {
    const ListedMemory listed{jvm.parked.memory()};
    decode(jvm, decoding, listed);
    pieces = listed.pieces();
  }
  const PatchedMemory memory{jvm.parked.memory(), pieces, reader.rest()};
  const bool decoded = decode(jvm, decoding, memory);
  promise(memory.reads() < 1'000'000, "the work is bounded");
  return decoded;
}

}  // namespace

const FuzzTarget kHotSpotTarget{"hotspot", hotspot_seeds, run_hotspot};

}  // namespace jvmbpf::test
