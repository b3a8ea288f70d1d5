#include "symbolizer/hotspot/walk_layout.h"

#include <algorithm>
#include <array>
#include <vector>

#include "jvm-agent/jdk_changes.h"
#include "symbolizer/hotspot/perf_counters.h"
#include "symbolizer/hotspot/walk_layout_parts.h"

namespace jvmbpf {
namespace {

std::vector<std::uint64_t> code_heaps_to_walk(LayoutReader& jvm) {
  if (jvm.vm().static_address({"CodeCache::_heap"})) return {jvm.pointer({"CodeCache::_heap"})};
  const std::uint64_t array = jvm.pointer({"CodeCache::_heaps"});
  const auto length = jvm.field<std::uint32_t>(array, jdk::kArrayLength);
  const VirtAddr data{jvm.field(array, {"GrowableArray<int>::_data"})};
  std::vector<std::uint64_t> heaps(length <= HOTSPOT_HEAPS ? length : 0);
  if (heaps.empty() || !jvm.memory().read(data, heaps.data(), heaps.size() * sizeof(heaps[0]))) {
    jvm.lacks("list of one to four code heaps");
  }
  return heaps;
}

void read_heap_layout(LayoutReader& jvm, hotspot_layout& layout) {
  std::uint64_t low = UINT64_MAX;
  std::uint64_t high = 0;
  hotspot_heap* next = layout.heaps;
  for (const std::uint64_t heap : code_heaps_to_walk(jvm)) {
    const std::uint64_t space = heap + jvm.offset({"CodeHeap::_memory"});
    const std::uint64_t begin = jvm.field(space, {"VirtualSpace::_low"});
    const std::uint64_t end = jvm.field(space, {"VirtualSpace::_high_boundary"});
    *next++ = {{begin, end - begin},
               jvm.field(heap + jvm.offset({"CodeHeap::_segmap"}), {"VirtualSpace::_low"})};
    layout.segment_shift = jvm.field<std::uint32_t>(heap, {"CodeHeap::_log2_segment_size"});
    low = std::min(low, begin);
    high = std::max(high, end);
  }
  layout.code_cache = {low, high - low};
}

void read_blob_layout(LayoutReader& jvm, hotspot_blob_fields& blob) {
  const VmStructs& vm = jvm.vm();
  const std::uint32_t block = jvm.size_of({"HeapBlock"});
  const std::uint32_t header = block + jvm.size_of({"nmethod"});
  if (header > HOTSPOT_HEADER_BYTES) jvm.lacks("nmethod of a known size");
  const auto member = [&](std::string_view name) -> std::uint16_t {
    return block + jvm.offset({name});
  };
  const auto find = [&](const jdk::BlobPlace& place, hotspot_address_form form) {
    const auto pointer = vm.offset({place.pointer});
    const auto offset = pointer ? pointer : vm.offset(place.distance);
    if (!offset) return hotspot_address_field{0, ADDRESS_ABSENT};
    return hotspot_address_field{static_cast<__u16>(block + *offset),
                                 static_cast<__u16>(pointer ? ADDRESS_POINTER : form)};
  };
  const auto need = [&](const jdk::BlobPlace& place, hotspot_address_form form) {
    const hotspot_address_field field = find(place, form);
    if (field.form == ADDRESS_ABSENT) jvm.lacks(*place.distance.begin());
    return field;
  };
  blob.blob = block;
  blob.header_bytes = header;
  blob.used = jvm.offset({"HeapBlock::Header::_used"});
  blob.name = member("CodeBlob::_name");
  blob.size = member("CodeBlob::_size");
  blob.frame_size = member("CodeBlob::_frame_size");
  blob.frame_complete = member("CodeBlob::_frame_complete_offset");
  // It shrank in the release that gave blobs a kind.
  blob.frame_complete_is_short = vm.offset({"CodeBlob::_kind"}).has_value();
  blob.compile_id = member("nmethod::_compile_id");
  blob.entry_bci = member("nmethod::_entry_bci");
  blob.orig_pc_offset = member("nmethod::_orig_pc_offset");
  // JDK 21 has upcall stubs, but does not publish this field.
  blob.upcall_frame_data = block + vm.offset({"UpcallStub::_frame_data_offset"})
                                       .value_or(vm.size_of({"RuntimeBlob"}).value_or(0) + 16);
  blob.code = need(jdk::kCode, ADDRESS_FROM_BLOB);
  blob.verified_entry = need(jdk::kVerifiedEntry, ADDRESS_FROM_CODE);
  blob.osr_entry = {member("nmethod::_osr_entry_point"), ADDRESS_POINTER};
  blob.stubs = {member("nmethod::_stub_offset"), ADDRESS_FROM_BLOB};
  blob.deopt_handler = need(jdk::kDeoptHandler, ADDRESS_FROM_BLOB);
  blob.deopt_mh_handler = find(jdk::kDeoptMhHandler, ADDRESS_FROM_BLOB);
}

void read_frame_layout(LayoutReader& jvm, hotspot_layout& layout) {
  read_frame_slots(jvm, layout);
  layout.call_wrapper_anchor = jvm.offset({"JavaCallWrapper::_anchor"});
  if (jvm.offset({"JavaFrameAnchor::_last_Java_sp"}) != offsetof(hotspot_anchor, sp) ||
      jvm.offset({"JavaFrameAnchor::_last_Java_pc"}) != offsetof(hotspot_anchor, pc) ||
      jvm.offset({"JavaFrameAnchor::_last_Java_fp"}) != offsetof(hotspot_anchor, fp)) {
    jvm.lacks("JavaFrameAnchor of a known shape");
  }
  layout.method_const_method = jvm.offset({"Method::_constMethod"});
  layout.const_method_code_size = jvm.offset({"ConstMethod::_code_size"});
  layout.const_method_code = jvm.size_of({"ConstMethod"});
}

// glibc keeps the values of the first 32 pthread keys in the thread's control block. musl doesn't.
std::int32_t find_thread_slot(LayoutReader& jvm) {
  const auto os_thread = jvm.vm().offset(jdk::kOsThread);
  const auto pthread_id = jvm.vm().offset({"OSThread::_pthread_id"});
  if (!os_thread || !pthread_id) return 0;
  std::vector<std::uint64_t> threads = jvm.vm().java_threads(jvm.memory());
  threads.resize(std::min<std::size_t>(threads.size(), 8));  // Some may be starting or ending.
  for (const std::uint64_t thread : threads) {
    const auto word = [&](std::uint64_t at) {
      return jvm.memory().get<std::uint64_t>(at).value_or(0);
    };
    const std::uint64_t address = word(word(thread + *os_thread) + *pthread_id);
    const auto block = jvm.memory().get<std::array<std::uint64_t, 176>>(address);
    if (!block) continue;
    // The first match: the start routine's argument, which is the thread too, comes later.
    const auto slot = std::find(block->begin(), block->end(), thread);
    if (slot == block->end()) continue;
    if (const auto pointer = thread_pointer_of(jvm.memory(), address)) {
      return static_cast<std::int32_t>(address + (slot - block->begin()) * 8 - *pointer);
    }
  }
  return 0;
}

void read_thread_layout(LayoutReader& jvm, hotspot_thread_fields& thread) {
  thread.stack_base = jvm.offset(jdk::kStackBase);
  thread.stack_size = jvm.offset(jdk::kStackSize);
  thread.anchor = jvm.offset({"JavaThread::_anchor"});
  thread.slot = find_thread_slot(jvm);
}

}  // namespace

Result<hotspot_layout> read_walk_layout(const VmStructs& vm, const Memory& memory) {
  LayoutReader jvm{vm, memory};
  hotspot_layout layout{};
  read_call_stub_layout(jvm, layout);
  read_interpreter_layout(jvm, layout);
  read_heap_layout(jvm, layout);
  read_blob_layout(jvm, layout.blob);
  read_frame_layout(jvm, layout);
  read_thread_layout(jvm, layout.thread);
  if (!jvm.error()) read_continuation_layout(jvm, layout);
  if (const auto& error = jvm.error()) return *error;
  layout.compile_counter = find_perf_counter(vm, memory, "sun.ci.totalCompiles");
  return layout;
}

}  // namespace jvmbpf
