#include "symbolizer/unwind/replay.h"

#include <algorithm>
#include <array>

namespace jvmbpf {
namespace {

using MemoryPieces = std::map<std::uint64_t, std::string>;

// Bytes that are already there stay: they are what the first walk saw.
void add_piece(MemoryPieces& pieces, std::uint64_t address, std::string bytes) {
  auto piece = pieces.upper_bound(address);
  if (piece != pieces.begin()) --piece;
  while (piece != pieces.end() && piece->first <= address + bytes.size()) {
    const auto& [start, old] = *piece;
    if (start + old.size() < address) {
      ++piece;
      continue;
    }
    if (start < address) {
      bytes.insert(0, address - start, '\0');
      address = start;
    }
    bytes.replace(start - address, old.size(), old);
    piece = pieces.erase(piece);
  }
  pieces.emplace(address, std::move(bytes));
}

class RecordingMemory final : public Memory {
 public:
  RecordingMemory(const Memory& source, MemoryPieces& pieces) : source_(source), pieces_(pieces) {}

  bool read(VirtAddr address, void* out, std::size_t size) const override {
    if (!source_.read(address, out, size)) return false;
    add_piece(pieces_, raw(address), std::string(static_cast<const char*>(out), size));
    return true;
  }

 private:
  const Memory& source_;
  MemoryPieces& pieces_;
};

class SavedMemory final : public Memory {
 public:
  explicit SavedMemory(const MemoryPieces& pieces) : pieces_(pieces) {}

  bool read(VirtAddr address, void* out, std::size_t size) const override {
    auto piece = pieces_.upper_bound(raw(address));
    if (piece == pieces_.begin()) return false;
    --piece;
    return StackCopy{VirtAddr{piece->first}, std::as_bytes(std::span{piece->second})}.read(
        address, out, size);
  }

 private:
  const MemoryPieces& pieces_;
};

// Adds what the walk reads to `saved`.
WalkResult run_recorded(const WalkInput& input, ReplayCase& saved, HostWalker& walker) {
  const RecordingMemory stack{input.stack, saved.memory};
  const RecordingMemory process{input.process, saved.memory};
  const RuleLookup find_rule = [&](VirtAddr pc, unwind_rule& rule) {
    const stop_reason stop = input.find_rule(pc, rule);
    if (stop == STOP_NONE) saved.rules[raw(pc)] = rule;
    return stop;
  };
  return walker.run({input.start, stack, process, find_rule, input.jvm, input.max_depth,
                     input.thread_is_stopped});
}

ReplayCase capture_reads(const WalkInput& input, HostWalker& walker) {
  ReplayCase saved;
  saved.start = input.start;
  if (input.jvm != nullptr) saved.jvm = *input.jvm;
  saved.max_depth = input.max_depth;
  saved.thread_is_stopped = input.thread_is_stopped;
  const WalkResult result = run_recorded(input, saved, walker);
  saved.frames.assign(result.frames.begin(), result.frames.end());
  saved.stop = result.stop;
  return saved;
}

RuleLookup saved_rules(const ReplayCase& saved) {
  return [&saved](VirtAddr pc, unwind_rule& rule) {
    const auto found = saved.rules.find(raw(pc));
    if (found == saved.rules.end()) return STOP_NO_MAPPING;
    rule = found->second;
    return STOP_NONE;
  };
}

bool has_saved_outcome(const ReplayCase& saved, HostWalker& walker) {
  const WalkResult result = replay(saved, walker);
  return result.stop == saved.stop &&
         std::ranges::equal(std::as_bytes(result.frames), std::as_bytes(std::span{saved.frames}));
}

}  // namespace

ReplayCase capture_walk(const WalkInput& input) {
  constexpr std::uint64_t kExploredWords = 1024;
  constexpr std::uint32_t kExploredDepth = 8;
  constexpr std::uint64_t kRedZone = 128;  // A return address that was just popped is still there.
  using Page = std::array<char, 4096>;
  HostWalker walker;
  ReplayCase saved = capture_reads(input, walker);
  const RecordingMemory stack{input.stack, saved.memory};
  const RecordingMemory process{input.process, saved.memory};
  for (std::uint64_t i = 0; i < kExploredWords; ++i) {
    const std::uint64_t slot = input.start.regs.sp - kRedZone + 8 * i;
    // The unwinder reads the stack up to the end of a page at once.
    if (i == 0 || slot % sizeof(Page) == 0) (void)stack.get<Page>(slot - slot % sizeof(Page));
    const auto pc = stack.get<std::uint64_t>(slot);
    if (!pc) continue;
    unwind_rule rule{};
    const bool is_java =
        input.jvm != nullptr && *pc - input.jvm->code_cache.begin < input.jvm->code_cache.size;
    if (!is_java && input.find_rule(VirtAddr{*pc}, rule) != STOP_NONE) continue;
    (void)process.get<std::array<char, 16>>(*pc - 16);  // The call.
    for (const __u64 fp : {input.start.regs.fp, stack.get<__u64>(slot - 8).value_or(0)}) {
      walk_position caller{};
      caller.regs = {*pc, slot + 8, fp};
      caller.thread_pointer = input.start.thread_pointer;
      run_recorded({caller, input.stack, input.process, input.find_rule, input.jvm, kExploredDepth,
                    input.thread_is_stopped},
                   saved, walker);
    }
  }
  return saved;
}

WalkResult replay(const ReplayCase& saved, HostWalker& walker) {
  const SavedMemory memory{saved.memory};
  return walker.run({saved.start, memory, memory, saved_rules(saved),
                     saved.jvm ? &*saved.jvm : nullptr, saved.max_depth, saved.thread_is_stopped});
}

ReplayCase trim(const ReplayCase& saved, std::uint32_t depth) {
  constexpr std::uint64_t kKeptStack = 256;
  HostWalker walker;
  const SavedMemory memory{saved.memory};
  ReplayCase small =
      capture_reads({saved.start, memory, memory, saved_rules(saved),
                     saved.jvm ? &*saved.jvm : nullptr, depth, saved.thread_is_stopped},
                    walker);
  // Zeros take no room in the file.
  for (auto& [address, bytes] : small.memory) {
    for (std::size_t offset = 0; offset + 8 <= bytes.size(); offset += 8) {
      if (address + offset - small.start.regs.sp < kKeptStack) continue;
      if (address + offset - (small.start.regs.pc - 32) < 64) continue;
      const std::string word = bytes.substr(offset, 8);
      bytes.replace(offset, 8, 8, '\0');
      if (!has_saved_outcome(small, walker)) bytes.replace(offset, 8, word);
    }
  }
  return small;
}

}  // namespace jvmbpf
