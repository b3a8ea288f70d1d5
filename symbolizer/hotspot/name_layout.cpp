#include "symbolizer/hotspot/name_layout.h"

#include <algorithm>
#include <cerrno>
#include <string_view>

#include "jvm-agent/jdk_changes.h"
#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

constexpr std::uint16_t kMaxSymbolLength = 2048;

struct NameLayoutRow {
  std::uint32_t NameLayout::*member;
  std::string_view name;
};

constexpr NameLayoutRow kNamingSizes[] = {
    {&NameLayout::method_size, "Method"},     {&NameLayout::const_size, "ConstMethod"},
    {&NameLayout::pool_size, "ConstantPool"}, {&NameLayout::klass_size, "Klass"},
    {&NameLayout::block_size, "HeapBlock"},   {&NameLayout::nmethod_size, "nmethod"},
    {&NameLayout::pc_desc_size, "PcDesc"},
};

constexpr NameLayoutRow kNamingFields[] = {
    {&NameLayout::symbol_length, "Symbol::_length"},
    {&NameLayout::symbol_body, "Symbol::_body"},
    {&NameLayout::method_const, "Method::_constMethod"},
    {&NameLayout::method_access, "Method::_access_flags"},
    {&NameLayout::const_pool, "ConstMethod::_constants"},
    {&NameLayout::const_words, "ConstMethod::_constMethod_size"},
    {&NameLayout::const_code_size, "ConstMethod::_code_size"},
    {&NameLayout::const_name, "ConstMethod::_name_index"},
    {&NameLayout::const_signature, "ConstMethod::_signature_index"},
    {&NameLayout::const_locals, "ConstMethod::_max_locals"},
    {&NameLayout::pool_holder, "ConstantPool::_pool_holder"},
    {&NameLayout::klass_name, "Klass::_name"},
    {&NameLayout::klass_pool, "InstanceKlass::_constants"},
    {&NameLayout::klass_super, "Klass::_super"},
    {&NameLayout::klass_subclass, "Klass::_subklass"},
    {&NameLayout::klass_sibling, "Klass::_next_sibling"},
    {&NameLayout::block_used, "HeapBlock::Header::_used"},
    {&NameLayout::blob_name, "CodeBlob::_name"},
    {&NameLayout::blob_size, "CodeBlob::_size"},
    {&NameLayout::nmethod_id, "nmethod::_compile_id"},
    {&NameLayout::nmethod_level, "nmethod::_comp_level"},
    {&NameLayout::nmethod_pcs, "nmethod::_scopes_pcs_offset"},
    {&NameLayout::nmethod_stubs, "nmethod::_stub_offset"},
    {&NameLayout::nmethod_checks, "nmethod::_nul_chk_table_offset"},
    {&NameLayout::nmethod_handlers, "nmethod::_handler_table_offset"},
    {&NameLayout::pc_desc_pc, "PcDesc::_pc_offset"},
    {&NameLayout::pc_desc_scope, "PcDesc::_scope_decode_offset"},
};

constexpr NameLayoutRow kOptionalNamingFields[] = {
    {&NameLayout::klass_source, "InstanceKlass::_source_file_name_index"},
    {&NameLayout::pool_source, "ConstantPool::_source_file_name_index"},
    {&NameLayout::nmethod_scopes, "nmethod::_scopes_data_offset"},
    {&NameLayout::nmethod_scopes_begin, "CompiledMethod::_scopes_data_begin"},
    {&NameLayout::nmethod_dependencies, "nmethod::_dependencies_offset"},
    {&NameLayout::nmethod_metadata, "nmethod::_metadata_offset"},
    {&NameLayout::nmethod_immutable, "nmethod::_immutable_data"},
    {&NameLayout::nmethod_immutable_size, "nmethod::_immutable_data_size"},
    {&NameLayout::blob_data, "CodeBlob::_data_offset"},
    {&NameLayout::blob_mutable, "CodeBlob::_mutable_data"},
    {&NameLayout::blob_relocation_size, "CodeBlob::_relocation_size"},
    {&NameLayout::blob_code, "CodeBlob::_code_offset"},
    {&NameLayout::blob_code_begin, "CodeBlob::_code_begin"},
};

constexpr std::string_view kLoopTrapReasons[] = {
    "Deoptimization::Reason_predicate",
    "Deoptimization::Reason_profile_predicate",
    "Deoptimization::Reason_loop_limit_check",
    "Deoptimization::Reason_auto_vectorization_check",
};

NameLayout::CallSites read_call_site_layout(const VmStructs& vm) {
  const auto pool_cache = vm.offset({"ConstantPool::_cache"});
  if (!pool_cache) return {};
  // From JDK 22. An entry begins with its method.
  const auto array = vm.offset({"ConstantPoolCache::_resolved_method_entries"});
  if (const auto index = vm.offset({"ResolvedMethodEntry::_cpool_index"}); array && index) {
    return {.pool_cache = *pool_cache,
            .array = *array,
            .first = sizeof(std::uint64_t),
            .size = vm.size_of({"ResolvedMethodEntry"}).value_or(0),
            .flags = *index + 5};
  }
  const auto first = vm.size_of({"ConstantPoolCache"});
  const auto method = vm.offset({"ConstantPoolCacheEntry::_f1"});
  const auto final_method = vm.offset({"ConstantPoolCacheEntry::_f2"});
  if (!first || !method || !final_method) return {};
  return {*pool_cache,  0, *first, vm.size_of({"ConstantPoolCacheEntry"}).value_or(0), *method,
          *final_method};
}

Error unknown_name_layout(std::string_view what) {
  return Error{"this JVM does not publish " + std::string{what}, ENOTSUP};
}

}  // namespace

int java_release(const VmStructs& vm, const Memory& memory) {
  // JDK 8 gives HotSpot's own version there, which is 25.
  if (vm.static_address({"CodeCache::_heap"})) return 8;
  return vm.static_value<std::int32_t>(memory, {"Abstract_VM_Version::_vm_major_version"})
      .value_or(0);
}

std::uint64_t well_known_class(const VmStructs& vm, const Memory& memory, const std::string& name) {
  const std::string id = name + "_klass_knum";
  return vm
      .static_value<std::uint64_t>(
          memory, {"vmClasses::_klasses[static_cast<int>(vmClassID::" + id + ")]",
                   "SystemDictionary::_well_known_klasses[SystemDictionary::" + id + "]"})
      .value_or(0);
}

Result<NameLayout> NameLayout::read(const VmStructs& vm, const Memory& memory) {
  constexpr std::uint32_t kMaxStructureSize = 1024;
  NameLayout layout;
  for (const auto& row : kNamingSizes) {
    const std::uint32_t size = vm.size_of({row.name}).value_or(0);
    if (size == 0 || size > kMaxStructureSize) return unknown_name_layout(row.name);
    layout.*row.member = size;
  }
  const auto need = [&](std::uint32_t& member, VmStructs::Names names) -> Result<void> {
    const auto offset = vm.offset(names);
    if (!offset) return unknown_name_layout(*names.begin());
    member = *offset;
    return {};
  };
  for (const auto& row : kNamingFields) TRY(need(layout.*row.member, {row.name}));
  TRY(need(layout.const_flags, jdk::kMethodFlags));
  TRY(need(layout.nmethod_method, jdk::kNmethodMethod));
  for (const auto& row : kOptionalNamingFields) {
    layout.*row.member = vm.offset({row.name}).value_or(0);
  }
  const bool has_scopes = layout.nmethod_scopes != 0 || layout.nmethod_scopes_begin != 0;
  const bool has_end = layout.nmethod_dependencies != 0 || layout.nmethod_immutable_size != 0;
  const bool has_metadata = layout.nmethod_metadata != 0 || layout.blob_mutable != 0;
  if (!has_scopes || !has_end || !has_metadata) return unknown_name_layout("its debug data");
  for (const std::string_view name : kLoopTrapReasons) {
    if (const auto reason = vm.constant({name})) layout.loop_trap_reasons |= 1U << (*reason & 31);
  }
  layout.call_sites = read_call_site_layout(vm);
  const int release = java_release(vm, memory);
  layout.excluded_bytes = release >= jdk::kNoZerosInStreams ? 1 : 0;
  layout.monitors_pin = release >= jdk::kVirtualThreads && release < jdk::kMonitorsDoNotPin;
  return layout;
}

std::optional<std::string> NameLayout::symbol(const Memory& memory, std::uint64_t address) const {
  // One read gets most symbols whole. It stops at the page's end, since the next may be unmapped.
  constexpr std::uint64_t kLikelySize = 160;
  const std::uint64_t in_page = PageCache::kPageSize - address % PageCache::kPageSize;
  const VmBytes head{memory, address,
                     std::max<std::uint64_t>(symbol_body, std::min(kLikelySize, in_page))};
  const std::size_t length = std::min(head.at<std::uint16_t>(symbol_length), kMaxSymbolLength);
  if (length == 0) return std::nullopt;
  if (symbol_body + length <= head.view().size()) {
    return std::string{head.view().substr(symbol_body, length)};
  }
  const VmBytes body{memory, address + symbol_body, length};
  return body ? std::optional{std::string{body.view()}} : std::nullopt;
}

std::optional<std::string> NameLayout::pool_symbol(const Memory& memory, std::uint64_t pool,
                                                   std::uint32_t index) const {
  if (index == 0) return std::nullopt;
  return symbol(memory, pointer_at(memory, pool + pool_size + index * sizeof(std::uint64_t)));
}

}  // namespace jvmbpf
