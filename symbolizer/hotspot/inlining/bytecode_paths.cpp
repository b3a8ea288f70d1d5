#include "symbolizer/hotspot/inlining/bytecode_paths.h"

#include <algorithm>
#include <span>
#include <vector>

namespace jvmbpf {
namespace {

// By opcode, sixteen to a row. Those from 203 on are HotSpot's quickened forms, and one that stands
// for a pair replaces only the first byte. A length of 0 is variable, or no bytecode.
constexpr std::string_view kBytecodeLengths =
    "1111111111111111"
    "2323322222111111"
    "1111111111111111"
    "1111112222211111"
    "1111111111111111"
    "1111111111111111"
    "1111111111111111"
    "1111111111111111"
    "1111311111111111"
    "1111111113333333"
    "3333333332001111"
    "1133333335532311"
    "3311043355033333"
    "3333333333331111"
    "2223002313331200"
    "0000000000000000";
//   a  arithmetic   f  field load   l  array load   s  store   c  class check   i  invoke
//   n  runtime      b  branch       g  goto         w  switch  r  return        t  goes nowhere
//   d  integer division
constexpr std::string_view kBytecodeKinds =
    "................"
    "................"
    "..............ll"
    "llllll.........."
    "...............s"
    "sssssss........."
    "aaaaaaaaaaaaddaa"
    "ddaaaaaaaaaaaaaa"
    "aaaaaaaaaaaaaaaa"
    "aaaaaaaaabbbbbbb"
    "bbbbbbbgbtwwrrrr"
    "rrfsfsiiiiinnnft"
    "ccnn.nbbgb.fffff"
    "fffsssssssss...."
    "...iww..rifs...."
    "................";
static_assert(kBytecodeLengths.size() == 256 && kBytecodeKinds.size() == 256);

struct BytecodeCost {
  BytecodeWork::Kinds kinds;
  std::uint32_t most;
};

BytecodeCost cost_of_bytecode(char kind) {
  switch (kind) {
    case 'a':
      return {BytecodeWork::kArithmetic, 1};
    case 'd':
      return {BytecodeWork::kArithmetic | BytecodeWork::kDivide, 1};
    case 'b':
    case 'w':
      return {BytecodeWork::kArithmetic, 2};
    case 'f':
      return {BytecodeWork::kFieldLoad, 1};
    case 'c':
      return {BytecodeWork::kFieldLoad, 10};
    case 'l':
      return {BytecodeWork::kArrayLoad, 2};
    case 's':
      return {BytecodeWork::kStore, 16};  // With the collector's barriers.
    case 'i':
      return {BytecodeWork::kInvoke, 0};
    case 'n':
      return {BytecodeWork::kRuntime, 0};
    default:
      return {};
  }
}

class BytecodeGraph {
 public:
  explicit BytecodeGraph(std::string_view code) : code_(code), nodes_(code.size()) {
    std::size_t bci = 0;
    while (bci < code.size() && is_valid_) bci += add(bci);
    is_valid_ &= !code.empty() && bci == code.size() &&
                 std::ranges::all_of(edges_, [&](std::size_t to) { return has(to); });
  }

  std::optional<BytecodeWork> work_on(const BytecodePaths& paths) {
    if (!is_valid_ || !has(paths.from.value_or(0)) || !has(paths.to.value_or(0))) return any_work();
    paths_ = paths;
    constexpr std::uint32_t kEntry[] = {0};
    const auto starts = paths.from ? successors(*paths.from) : kEntry;
    mark_reachable(starts);
    // A round for each level of loops that a way out has to cross.
    for (int round = 0; round < 4 && find_ways_to_end(); ++round) {
    }

    const bool is_at_end = paths.from && !paths.to && kind_at(*paths.from) == 'r';
    const auto way = is_at_end ? Way{} : best_way(starts);
    if (!way) return std::nullopt;
    BytecodeWork work{.must = way->must, .least = way->least};
    for (std::size_t bci = 0; bci < nodes_.size(); ++bci) {
      if (nodes_[bci].way) add_work(bci, work);
    }
    if (paths.from && paths.includes_from) {
      add_work(*paths.from, work);
      work.must |= cost_of_bytecode(kind_at(*paths.from)).kinds;
    }
    return work;
  }

 private:
  // From a bytecode to the end of the paths.
  struct Way {
    BytecodeWork::Kinds must = 0;
    std::uint32_t least = 0;
    bool operator==(const Way&) const = default;
  };
  struct Node {
    std::uint32_t first_edge = 0, edges = 0;
    bool exists = false, is_reachable = false;
    std::optional<Way> way;
  };

  [[nodiscard]] bool has(std::size_t bci) const {
    return bci < nodes_.size() && nodes_[bci].exists;
  }
  [[nodiscard]] std::uint8_t byte(std::size_t at) const {
    return at < code_.size() ? code_[at] : 0;
  }
  [[nodiscard]] char kind_at(std::size_t bci) const { return kBytecodeKinds[byte(bci)]; }
  [[nodiscard]] std::uint32_t number(std::size_t at, std::size_t size) const {
    std::uint32_t value = byte(at) < 0x80 ? 0 : ~0U;
    for (std::size_t i = 0; i < size; ++i) value = value << 8 | byte(at + i);
    return value;
  }
  [[nodiscard]] std::span<const std::uint32_t> successors(std::size_t bci) const {
    return std::span{edges_}.subspan(nodes_[bci].first_edge, nodes_[bci].edges);
  }

  // These two give the bytecode's length.
  std::size_t add_switch(std::uint32_t bci) {
    constexpr std::uint8_t kTableSwitch = 170;
    const bool is_table = byte(bci) == kTableSwitch;
    const std::size_t head = (bci + 4) & ~3U;
    const std::size_t cases =
        is_table ? number(head + 8, 4) - number(head + 4, 4) + 1 : number(head + 4, 4);
    const std::size_t end = is_table ? head + 12 + 4 * cases : head + 8 + 8 * cases;
    if (end > code_.size()) return 0;
    edges_.push_back(bci + number(head, 4));
    for (std::size_t at = head + 12; at < end; at += is_table ? 4 : 8) {
      edges_.push_back(bci + number(at, 4));
    }
    return end - bci;
  }

  std::size_t add(std::uint32_t bci) {
    constexpr std::uint8_t kWide = 196, kIinc = 132;
    const char kind = kind_at(bci);
    const auto first_edge = static_cast<std::uint32_t>(edges_.size());
    std::size_t length = kind == 'w' ? add_switch(bci) : kBytecodeLengths[byte(bci)] - '0';
    if (byte(bci) == kWide) length = byte(bci + 1) == kIinc ? 6 : 4;
    if (kind == 'b' || kind == 'g') edges_.push_back(bci + number(bci + 1, length - 1));
    if (kind != 'g' && kind != 'w' && kind != 'r' && kind != 't') edges_.push_back(bci + length);
    nodes_[bci] = {first_edge, static_cast<std::uint32_t>(edges_.size()) - first_edge, true};
    is_valid_ = length != 0;
    return length;
  }

  void mark_reachable(std::span<const std::uint32_t> starts) {
    std::vector<std::uint32_t> pending{starts.begin(), starts.end()};
    while (!pending.empty()) {
      const std::uint32_t bci = pending.back();
      pending.pop_back();
      const bool is_an_end = paths_.to && (bci == paths_.to || bci == paths_.from);
      if (nodes_[bci].is_reachable || (is_an_end && !paths_.may_repeat)) continue;
      nodes_[bci].is_reachable = true;
      for (const std::uint32_t next : successors(bci)) pending.push_back(next);
    }
  }

  [[nodiscard]] std::optional<Way> best_way(std::span<const std::uint32_t> starts) const {
    std::optional<Way> best;
    for (const std::uint32_t bci : starts) {
      const auto way = bci == paths_.to ? Way{} : nodes_[bci].way;
      if (!way) continue;
      if (!best) best = way;
      best->must &= way->must;
      best->least = std::min(best->least, way->least);
    }
    return best;
  }

  // True if another round may find more.
  bool find_ways_to_end() {
    bool changed = false;
    bool has_loop = false;
    for (std::size_t bci = nodes_.size(); bci-- > 0;) {
      if (!nodes_[bci].is_reachable) continue;
      auto way = !paths_.to && kind_at(bci) == 'r' ? Way{} : best_way(successors(bci));
      if (const BytecodeCost cost = cost_of_bytecode(kind_at(bci)); way && cost.kinds != 0) {
        way->must |= cost.kinds;
        ++way->least;
      }
      changed |= nodes_[bci].way != way;
      nodes_[bci].way = way;
      for (const std::uint32_t next : successors(bci)) has_loop |= next <= bci;
    }
    return changed && has_loop;
  }

  [[nodiscard]] Invoke invoke_at(std::size_t bci) const {
    constexpr std::uint8_t kVirtual = 182, kSpecial = 183, kStatic = 184, kFinal = 227;
    const std::uint8_t opcode = byte(bci);
    // The JVM has rewritten the index, in the machine's byte order.
    return {static_cast<std::uint16_t>(bci),
            static_cast<std::uint16_t>(byte(bci + 1) | byte(bci + 2) << 8),
            opcode == kSpecial || opcode == kStatic  ? Invoke::Kind::kDirect
            : opcode == kVirtual || opcode == kFinal ? Invoke::Kind::kVirtual
                                                     : Invoke::Kind::kDynamic};
  }

  void add_work(std::size_t bci, BytecodeWork& work) const {
    const BytecodeCost cost = cost_of_bytecode(kind_at(bci));
    work.may |= cost.kinds;
    work.most += cost.most;
    if (cost.kinds != 0) work.add_bci(bci);
    if (cost.kinds == BytecodeWork::kInvoke) work.invokes.push_back(invoke_at(bci));
    for (const std::uint32_t next : successors(bci)) {
      // A path that may not repeat passes a loop around its ends only once.
      const auto is_within = [&](auto end) { return end && next <= *end && *end <= bci; };
      const bool is_passed_once =
          paths_.to && !paths_.may_repeat && (is_within(paths_.from) || is_within(paths_.to));
      if (next <= bci && nodes_[next].way && !is_passed_once) work.may |= BytecodeWork::kLoop;
    }
  }

  std::string_view code_;
  std::vector<Node> nodes_;  // By bci.
  std::vector<std::uint32_t> edges_;
  bool is_valid_ = true;
  BytecodePaths paths_;
};

}  // namespace

void BytecodeWork::add_bci(std::uint16_t bci) {
  first_bci = std::min(first_bci, bci);
  last_bci = std::max(last_bci, bci);
}

BytecodeWork any_work() {
  return {.may = UINT8_MAX, .most = UINT16_MAX, .first_bci = 0, .last_bci = UINT16_MAX};
}

std::optional<BytecodeWork> work_on(std::string_view code, const BytecodePaths& paths) {
  return BytecodeGraph{code}.work_on(paths);
}

BytecodeWork::Kinds work_at(std::string_view code, std::uint16_t bci) {
  if (bci >= code.size()) return UINT8_MAX;
  return cost_of_bytecode(kBytecodeKinds[static_cast<std::uint8_t>(code[bci])]).kinds;
}

}  // namespace jvmbpf
