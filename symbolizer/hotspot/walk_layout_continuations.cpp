// What the walker needs for virtual threads. HotSpot's tables give almost none of it.
#include <array>

#include "jvm-agent/jdk_changes.h"
#include "symbolizer/hotspot/walk_layout_parts.h"

namespace jvmbpf {
namespace {

// Continuation.tail; StackChunk.parent, sp and bottom; and where a chunk's stack begins.
using ChunkOffsets = std::array<std::uint16_t, 5>;

constexpr std::array<std::string_view, 5> kChunkOffsetSymbols = {
    "_ZN28jdk_internal_vm_Continuation12_tail_offsetE",
    "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE",
    "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE",
    "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE",
    "_ZN23InstanceStackChunkKlass16_offset_of_stackE",
};

// The usual object layouts from JDK 21 on. They serve a stripped libjvm, and spare a search.
std::optional<ChunkOffsets> usual_chunk_offsets(const VmStructs& vm, const Memory& memory) {
  const auto major =
      vm.static_value<std::int32_t>(memory, {"Abstract_VM_Version::_vm_major_version"});
  if (major < 21 || major > jdk::kNewestKnownChunk ||
      vm.flag<std::uint8_t>(memory, "UseCompressedClassPointers") == 0) {
    return std::nullopt;
  }
  const bool narrow = vm.is_on(memory, "UseCompressedOops");
  if (!vm.is_on(memory, "UseCompactObjectHeaders")) {
    return narrow ? ChunkOffsets{32, 40, 24, 28, 48} : ChunkOffsets{48, 40, 24, 28, 56};
  }
  return narrow ? ChunkOffsets{28, 36, 20, 24, 48} : ChunkOffsets{48, 40, 20, 24, 56};
}

std::optional<ChunkOffsets> chunk_offsets_by_symbol(const VmStructs& vm, const Memory& memory) {
  ChunkOffsets offsets{};
  std::size_t next = 0;
  for (const auto address : vm.symbols(kChunkOffsetSymbols)) {
    const auto offset = memory.get<std::uint16_t>(address.value_or(0)).value_or(0);
    if (offset == 0) return std::nullopt;
    offsets[next++] = offset;
  }
  return offsets;
}

void read_chunk_layout(const VmStructs& vm, const Memory& memory, hotspot_continuations& out) {
  auto offsets = usual_chunk_offsets(vm, memory);
  if (!offsets) offsets = chunk_offsets_by_symbol(vm, memory);
  if (!offsets) return;
  const auto [tail, parent, sp, bottom, stack] = *offsets;
  out.tail = tail, out.parent = parent, out.sp = sp, out.bottom = bottom, out.stack = stack;

  if (!vm.is_on(memory, "UseCompressedOops")) {
    // The flag went when ZGC's older form did.
    const bool generational = vm.flag<std::uint8_t>(memory, "ZGenerational").value_or(1) != 0;
    out.reference_form =
        vm.is_on(memory, "UseZGC") && generational ? REFERENCE_COLORED : REFERENCE_PLAIN;
    return;
  }
  const auto base = vm.static_value<std::uint64_t>(memory, jdk::kOopBase);
  const auto shift = vm.static_value<std::uint8_t>(memory, jdk::kOopShift);
  if (!base || !shift) return;
  out.reference_form = REFERENCE_COMPRESSED;
  out.heap_base = *base;
  out.reference_shift = *shift;
}

// The stubs are among the first things that the JVM generates, in the heap of the call stub.
hotspot_range find_continuation_stubs(LayoutReader& jvm, const hotspot_layout& layout) {
  constexpr int kMaxBlocks = 32;
  const Memory& memory = jvm.memory();
  const std::uint32_t length = jvm.vm().offset({"HeapBlock::Header::_length"}).value_or(0);
  for (const hotspot_heap& heap : layout.heaps) {
    if (layout.call_stub_return - heap.memory.begin >= heap.memory.size) continue;
    std::uint64_t block = heap.memory.begin;
    for (int i = 0; i < kMaxBlocks; ++i) {
      const auto name = memory.get<std::uint64_t>(block + layout.blob.name).value_or(0);
      if (memory.c_string(name, 64).value_or("").starts_with("StubRoutines (continuation")) {
        return {block + layout.blob.blob,
                memory.get<std::uint32_t>(block + layout.blob.size).value_or(0)};
      }
      const std::uint64_t segments = memory.get<std::uint32_t>(block + length).value_or(0);
      block += segments << (layout.segment_shift & 31);
    }
  }
  return {};
}

}  // namespace

void read_continuation_layout(LayoutReader& jvm, hotspot_layout& layout) {
  const hotspot_range stubs = find_continuation_stubs(jvm, layout);
  const auto barrier = find_return_barrier(jvm.code(stubs.begin, stubs.size));
  if (!barrier) return;
  layout.thread.continuation_entry = barrier->entry_field;
  layout.continuations.stubs = stubs;
  layout.continuations.return_barrier = stubs.begin + barrier->offset;
  read_chunk_layout(jvm.vm(), jvm.memory(), layout.continuations);
}

}  // namespace jvmbpf
