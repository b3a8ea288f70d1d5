// What C2 makes of this, on each architecture:
//   long request(long x) { x = heavy(x); return cheap(x ^ salt); }
//   long heavy(long x)   { return x / table[(int) x]; }
//   long cheap(long x)   { return x == 0 ? 1 : 0; }
#pragma once

#include <array>
#include <string>

#include "symbolizer/hotspot/inlining/inference.h"

namespace jvmbpf::test {

struct SmallNmethod : MethodReader {
  enum Method : std::uint16_t { kRequest, kHeavy, kCheap };
  enum Scope : std::uint32_t { kCallsHeavy, kLoads, kDivides, kCallsCheap, kCompares };

  // A method's address is one more than its number, and so is the index that a call of it has.
  std::string bytecodes(std::uint64_t address) override {
    return sources[(address - 1) % sources.size()];
  }
  std::optional<std::uint64_t> callee(std::uint64_t /*caller*/, const Invoke& invoke) override {
    return invoke.index <= sources.size() ? std::optional{invoke.index} : std::nullopt;
  }

  const InstructionSet* machine = nullptr;
  CompiledCode code;
  CompiledMethod method{.methods = {1, 2, 3}, .outer_method = 1};
  std::array<std::string, 3> sources;
  // Where a sample lands that has waited for each.
  std::uint32_t after_load = 0, after_division = 0, after_xor = 0;
  std::uint32_t trap_size = 0;
};

inline SmallNmethod small_nmethod(const InstructionSet& machine) {
  using namespace std::string_literals;
  using enum SmallNmethod::Method;
  using enum SmallNmethod::Scope;
  constexpr std::uint32_t kNone = CompiledMethod::kNoScope;
  SmallNmethod small;
  small.machine = &machine;
  small.method.scopes = {{kNone, kRequest, 1},
                         {kCallsHeavy, kHeavy, 6},
                         {kCallsHeavy, kHeavy, 7},
                         {kNone, kRequest, 10},
                         {kCallsCheap, kCheap, 3}};
  small.sources = {"\x1e\xb8\2\0\x3f\x1e\xb2\0\2\x83\xb8\3\0\xad"s,
                   "\x1e\xb2\0\4\x1e\x88\x2f\x6d\xad"s, "\x1e\x09\x94\x9a\0\5\x0a\xad\x09\xad"s};
  std::array<std::uint32_t, 3> traps{};  // Where their calls end.
  if (&machine == &kX86Instructions) {
    small.code = {
        "\x43\x8b\x4c\xd4\x0c"  // mov ecx, [r12+r10*8+12]
        "\x41\x39\xc8\x73\x1c"  // cmp r8d, ecx; jae
        "\x49\xc1\xe2\x03"      // shl r10, 3
        "\x4b\x8b\x5c\xc2\x10"  // mov rbx, [r10+r8*8+16]
        "\x48\x85\xdb\x74\x18"  // test rbx, rbx; je
        "\x48\x99\x48\xf7\xfb"  // cqo; idiv rbx
        "\x4c\x31\xc8"          // xor rax, r9
        "\x48\x85\xc0\x74\x15"  // test rax, rax; je
        "\xc3"                  // ret
        "\xbe\xe4\xff\xff\xff\xe8\x14\0\0\0"
        "\xbe\x86\xff\xff\xff\xe8\x0a\0\0\0"
        "\xbe\x45\xff\xff\xff\xe8\0\0\0\0"s,
        {{0, 0x26}}};
    traps = {0x30, 0x3a, 0x44};
    small.after_load = 0x13, small.after_division = 0x1d, small.after_xor = 0x20;
  } else {
    const std::uint32_t words[] = {0xb9400d4b,              // ldr w11, [x10, #12]
                                   0x6b0b005f, 0x54000102,  // cmp w2, w11; b.hs
                                   0x8b22cd4a,              // add x10, x10, w2, sxtw #3
                                   0xf940094c, 0xb40000ec,  // ldr x12, [x10, #16]; cbz x12
                                   0x9acc0c60,              // sdiv x0, x3, x12
                                   0xca040000, 0xb40000c0,  // eor x0, x0, x4; cbz x0
                                   0xd65f03c0,              // ret
                                   0x12800361, 0x94000005, 0x12800f21,
                                   0x94000003, 0x12801741, 0x94000001};
    small.code = {{reinterpret_cast<const char*>(words), sizeof(words)}, {{0, 0x28}}};
    traps = {0x30, 0x38, 0x40};
    small.after_load = 0x14, small.after_division = 0x1c, small.after_xor = 0x20;
  }
  small.trap_size = traps[1] - traps[0];
  small.method.pc_descs = {
      {traps[0], kLoads, 1}, {traps[1], kDivides, 1}, {traps[2], kCompares, 1}};
  return small;
}

}  // namespace jvmbpf::test
