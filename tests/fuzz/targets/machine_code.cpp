// An nmethod's instructions, with the debug data and the bytecodes that explain them.
#include <algorithm>

#include "symbolizer/jit/record_reader.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/inlining/small_nmethod.h"

namespace jvmbpf::test {
namespace {

template <typename T>
std::string list_bytes(const std::vector<T>& list) {
  std::string bytes = bytes_of(static_cast<std::uint8_t>(list.size()));
  for (const T& each : list) bytes += bytes_of(each);
  return bytes;
}

template <typename T>
std::vector<T> take_list(RecordReader& reader) {
  std::vector<T> list(reader.take<std::uint8_t>());
  for (T& each : list) each = reader.take<T>();
  return list;
}

std::vector<std::string> machine_code_seeds() {
  std::vector<std::string> seeds;
  for (const std::uint8_t kind : {0, 1, 2, 3}) {
    const SmallNmethod small = small_nmethod(kind % 2 == 0 ? kX86Instructions : kArm64Instructions);
    std::string seed = bytes_of(kind) + list_bytes(small.method.scopes) +
                       list_bytes(small.method.pc_descs) + list_bytes(small.code.implicit_checks);
    for (const std::string& code : small.sources) {
      seed += bytes_of(static_cast<std::uint16_t>(code.size())) + code;
    }
    seeds.push_back(seed + small.code.bytes);
  }
  return seeds;
}

// Keeps to what CompiledMethod::read() has checked.
SmallNmethod take_nmethod(RecordReader& reader) {
  const auto kind = reader.take<std::uint8_t>();
  SmallNmethod small;
  small.machine = kind % 2 == 0 ? &kX86Instructions : &kArm64Instructions;
  CompiledMethod& method = small.method;
  method.tier = (kind & 2) != 0 ? FrameKind::kC1 : FrameKind::kC2;
  method.scopes = take_list<CompiledMethod::Scope>(reader);
  for (std::uint32_t i = 0; i < method.scopes.size(); ++i) {
    if (method.scopes[i].caller >= i) method.scopes[i].caller = CompiledMethod::kNoScope;
    method.scopes[i].method %= small.sources.size();
  }
  method.pc_descs = take_list<CompiledMethod::PcDesc>(reader);
  std::erase_if(method.pc_descs, [&](auto desc) { return desc.scope >= method.scopes.size(); });
  std::ranges::sort(method.pc_descs, {}, &CompiledMethod::PcDesc::offset);
  small.code.implicit_checks = take_list<CompiledCode::ImplicitCheck>(reader);
  for (std::string& code : small.sources) code = reader.take_text();
  small.code.bytes = reader.rest();
  return small;
}

bool run_machine_code(std::string_view input) {
  RecordReader reader{input};
  SmallNmethod small = take_nmethod(reader);
  std::uint32_t end = 0;
  for (const Instruction& instruction : small.machine->decode(small.code.bytes)) {
    promise(instruction.offset == end && instruction.length > 0, "instructions follow each other");
    end = instruction.end();
  }
  promise(end == small.code.bytes.size(), "each byte is in an instruction");

  const CodeGraph graph = CodeGraph::decode({small.method, small.code, *small.machine, 0xffff});
  bool found_inlined = false;
  for (std::uint32_t pc = 0; pc <= end; pc += 1 + end / 128) {
    const auto step = graph.step_before(pc);
    if (!step) continue;
    const Attribution found = infer_attribution(small.method, graph, *step, small);
    if (found.scope == CompiledMethod::kNoScope) continue;
    promise(found.scope < small.method.scopes.size(), "an answer is one of the scopes");
    found_inlined |= small.method.scopes[found.scope].caller != CompiledMethod::kNoScope;
  }
  return found_inlined;
}

}  // namespace

const FuzzTarget kMachineCodeTarget{"code", machine_code_seeds, run_machine_code};

}  // namespace jvmbpf::test
