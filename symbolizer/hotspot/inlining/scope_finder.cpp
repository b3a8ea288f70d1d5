#include "symbolizer/hotspot/inlining/scope_finder.h"

#include <cstdlib>

#include "symbolizer/hotspot/inlining/live_methods.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kDecodedCodeBudget = 8 << 20;  // What javac runs in, for a few minutes.

std::uint32_t compile_id_of(const raw_frame& frame) {
  return static_cast<std::uint32_t>(frame.detail >> 32);
}

}  // namespace

ScopeFinder::Rule ScopeFinder::rule_for(const VmStructs& vm, const Memory& memory) {
  if (std::getenv("JVMBPF_NEXT_PC_DESC") != nullptr) return Rule::kNextPcDesc;
  return vm.is_on(memory, "DebugNonSafepoints") ? Rule::kAnchorsAndRecord : Rule::kAnchorsOnly;
}

ScopeFinder::ScopeFinder(const Memory& memory, const Memory& metadata, const NameLayout& layout,
                         Rule rule)
    : memory_(memory),
      metadata_(metadata),
      layout_(layout),
      rule_(rule),
      decoded_(kDecodedCodeBudget) {}

// Only in a method with no locals can a safepoint lack values.
bool ScopeFinder::is_safepoint(const CompiledMethod& method,
                               const CompiledMethod::PcDesc& desc) const {
  if (desc.has_values) return true;
  const std::uint64_t constant = pointer_at(memory_, method.outer_method + layout_.method_const);
  return memory_.get<std::uint16_t>(constant + layout_.const_locals).value_or(0) == 0;
}

ScopeFinder::Decoded* ScopeFinder::decode(const CompiledMethod& method, std::uint64_t address,
                                          std::uint32_t compile_id) {
  // `method` may have been read anew, and a hostile JVM can change it under one compile id.
  Decoded* known = decoded_.find({address, compile_id});
  if (known != nullptr && known->scopes == method.scopes.size()) return known;
  const auto code = CompiledCode::read(memory_, layout_, address, compile_id);
  if (!code) return nullptr;
  return &decoded_.put(
      {address, compile_id},
      {CodeGraph::decode({method, *code, kNativeInstructions, layout_.loop_trap_reasons}),
       method.scopes.size()});
}

Attribution ScopeFinder::infer(const CompiledMethod& method, const raw_frame& frame, Decoded& code,
                               std::uint32_t step) {
  if (const auto known = code.by_step.find(step); known != code.by_step.end()) return known->second;
  LiveMethods methods{metadata_, layout_};
  const Attribution found = infer_attribution(method, code.graph, step, methods);
  if (!methods.has_read()) return found;
  // Once the code is gone, other methods may lie where its own did.
  if (!CompiledMethod::is_alive(memory_, layout_, frame.address, compile_id_of(frame))) return {};
  if (code.by_step.size() >= code.most_kept()) code.by_step.clear();
  return code.by_step[step] = found;
}

Attribution ScopeFinder::find(const CompiledMethod& method, const raw_frame& frame) {
  constexpr Attribution kOuterMethodAlone{.basis = Attribution::Basis::kRecorded};
  if ((frame.flags & FRAME_OUTER_ONLY) != 0 || method.is_native_wrapper) return kOuterMethodAlone;
  const auto pc_offset = static_cast<std::uint32_t>(frame.detail);
  const CompiledMethod::PcDesc* next = method.next_pc_desc(pc_offset);
  if (rule_ == Rule::kNextPcDesc) {
    return next != nullptr ? recorded_attribution(method, next->scope) : kOuterMethodAlone;
  }
  // A call of a leaf routine, such as an array copy, is no safepoint.
  const bool has_called = (frame.flags & FRAME_EXACT_PC) == 0;
  if (has_called && next != nullptr && next->offset == pc_offset && is_safepoint(method, *next)) {
    return recorded_attribution(method, next->scope);
  }

  Decoded* code = decode(method, frame.address, compile_id_of(frame));
  const auto step = code != nullptr ? code->graph.step_before(pc_offset) : std::nullopt;
  if (!step) return {};
  const Attribution inferred = infer(method, frame, *code, *step);
  if (rule_ == Rule::kAnchorsOnly || !code->graph.has_full_record()) return inferred;
  // C2's record can name a method that the checks around the instruction rule out (JDK-8201516).
  const auto* recorded = method.next_pc_desc(code->graph[*step].offset + 1);
  const bool agree = recorded != nullptr && is_within(method, recorded->scope, inferred);
  return agree ? recorded_attribution(method, recorded->scope) : inferred;
}

}  // namespace jvmbpf
