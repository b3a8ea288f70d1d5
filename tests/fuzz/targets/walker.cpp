// The host build of the unwinder, over any registers, rules, JVM layout and memory.
#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

#include "base/file.h"
#include "symbolizer/jit/record_reader.h"
#include "symbolizer/unwind/replay.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace jvmbpf::test {
namespace {

// Followed by the rules, and then by pieces of memory, each after its address and size.
struct WalkHeader {
  std::uint8_t has_jvm, thread_is_stopped, interrupted;
  std::uint8_t fills_gaps;  // Every address then has memory and a rule, drawn from the others.
  std::uint16_t max_depth, rules;
  frame_regs regs;
  __u64 gpr[USER_REGISTERS];
  __u64 thread_pointer;
  hotspot_layout jvm;
};

struct RuleAt {
  std::uint64_t pc;
  unwind_rule rule;
};

class InputMemory final : public Memory {
 public:
  InputMemory(RecordReader reader, bool fills_gaps) : filler_(fills_gaps ? reader.rest() : "") {
    while (!reader.at_end()) {
      const auto address = reader.take<std::uint64_t>();
      pieces_.emplace_back(VirtAddr{address}, std::as_bytes(std::span{reader.take_text()}));
    }
  }

  bool read(VirtAddr address, void* out, std::size_t size) const override {
    for (const StackCopy& piece : pieces_) {
      if (piece.read(address, out, size)) return true;
    }
    if (filler_.empty()) return false;
    for (std::size_t done = 0; done < size;) {
      done += filler_.copy(static_cast<char*>(out) + done, size - done,
                           (raw(address) + done) % filler_.size());
    }
    return true;
  }

 private:
  std::vector<StackCopy> pieces_;
  std::string_view filler_;
};

std::string walker_input(const ReplayCase& saved, bool fills_gaps) {
  WalkHeader header{saved.jvm.has_value(),
                    saved.thread_is_stopped,
                    saved.start.interrupted != 0,
                    fills_gaps,
                    64,
                    static_cast<std::uint16_t>(saved.rules.size()),
                    saved.start.regs,
                    {},
                    saved.start.thread_pointer,
                    saved.jvm.value_or(hotspot_layout{})};
  std::ranges::copy(saved.start.gpr, header.gpr);
  std::string input = bytes_of(header);
  for (const auto& [pc, rule] : saved.rules) input += bytes_of(RuleAt{pc, rule});
  for (const auto& [address, bytes] : saved.memory) {
    input += bytes_of(address) + bytes_of(static_cast<std::uint16_t>(bytes.size())) + bytes;
  }
  return input;
}

// Three native frames, the first of which has a rule of that kind.
ReplayCase native_case(std::uint8_t kind) {
  constexpr std::uint64_t kStack = 0x10f80;  // Up to the end of a page.
  ReplayCase made;
  std::ranges::fill(made.start.gpr, kStack);
  made.start.regs = {0x4000, kStack, kStack + 16};
  made.start.interrupted = 1;
  const unwind_rule plain{.cfa_offset = 16,
                          .cfa = CFA_REGISTER,
                          .cfa_register = REG_SP,
                          .return_register = NO_REGISTER};
  made.rules = {{0x4000, plain}, {0x4fff, plain}, {0x5fff, {.cfa = CFA_ROOT}}};
  made.rules[0x4000].cfa = kind;
  const std::uint64_t words[16] = {kStack + 16, 0x5000, kStack + 32, 0x6000};
  made.memory[kStack] = bytes_of(words);
  return made;
}

std::vector<std::string> walker_seeds() {
  std::vector<ReplayCase> cases;
  const std::filesystem::directory_iterator folder{source_path("tests/replay/cases")};
  for (const auto& file : std::set(begin(folder), end(folder))) {
    if (file.is_regular_file())
      cases.push_back(must(parse_replay_case(must(read_file(file.path())))));
  }
  for (const auto kind : {CFA_REGISTER, CFA_PLT, CFA_INDIRECT, CFA_SIGNAL, CFA_NO_TABLE}) {
    cases.push_back(native_case(kind));
  }
  std::vector<std::string> seeds;
  for (const ReplayCase& saved : cases) {
    for (const bool fills_gaps : {false, true}) seeds.push_back(walker_input(saved, fills_gaps));
  }
  return seeds;
}

bool run_walker(std::string_view input) {
  RecordReader reader{input};
  auto header = reader.take<WalkHeader>();
  if (header.jvm.bcp_slot != -56) header.jvm.bcp_slot = -64;  // Our constant, and not the JVM's.
  const bool fills_gaps = header.fills_gaps % 2 != 0;
  std::vector<RuleAt> rules(header.rules % 64);
  for (RuleAt& each : rules) each = reader.take<RuleAt>();
  const RuleLookup find_rule = [&](VirtAddr pc, unwind_rule& rule) {
    const auto found = std::ranges::find(rules, raw(pc), &RuleAt::pc);
    if (found == rules.end() && (!fills_gaps || rules.empty())) return STOP_NO_MAPPING;
    rule = (found != rules.end() ? *found : rules[raw(pc) % rules.size()]).rule;
    return STOP_NONE;
  };
  const InputMemory memory{reader, fills_gaps};
  walk_position start = position_at(VirtAddr{header.regs.pc}, header.gpr, header.thread_pointer);
  start.regs = header.regs;
  start.interrupted = header.interrupted % 2;

  static HostWalker walker;  // Used again and again, as in a recording.
  const WalkResult result =
      walker.run({start, memory, memory, find_rule, header.has_jvm != 0 ? &header.jvm : nullptr,
                  header.max_depth, header.thread_is_stopped % 2 != 0});
  promise(result.frames.size() <= std::min<std::size_t>(header.max_depth, MAX_FRAMES),
          "a walk keeps to its depth");
  promise(result.stop != STOP_NONE, "a walk says why it ended");
  return !result.frames.empty();
}

}  // namespace

const FuzzTarget kWalkerTarget{"walker", walker_seeds, run_walker};

}  // namespace jvmbpf::test
