#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/memory.h"
#include "base/result.h"
#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// 8, 11, 17 and so on; 0 if the JVM does not say.
int java_release(const VmStructs& vm, const Memory& memory);

// The InstanceKlass of a class that the JVM itself knows: "Object", "String", "Thread". Or 0.
std::uint64_t well_known_class(const VmStructs& vm, const Memory& memory, const std::string& name);

// Where one JVM keeps what names its classes, methods and code. Members are offsets and sizes.
struct NameLayout {
  static Result<NameLayout> read(const VmStructs& vm, const Memory& memory);

  // A Symbol's text, in modified UTF-8, cut at 2 KB.
  [[nodiscard]] std::optional<std::string> symbol(const Memory& memory,
                                                  std::uint64_t address) const;
  [[nodiscard]] std::optional<std::string> pool_symbol(const Memory& memory, std::uint64_t pool,
                                                       std::uint32_t index) const;

  std::uint32_t excluded_bytes = 0;  // For CompressedStream.
  bool monitors_pin = false;         // A virtual thread to its carrier.
  std::uint32_t symbol_length = 0, symbol_body = 0;
  std::uint32_t method_size = 0, method_const = 0, method_access = 0;
  std::uint32_t const_size = 0, const_pool = 0, const_words = 0, const_flags = 0;
  std::uint32_t const_code_size = 0, const_name = 0, const_signature = 0, const_locals = 0;
  std::uint32_t pool_size = 0, pool_holder = 0;
  std::uint32_t klass_size = 0, klass_name = 0, klass_pool = 0;
  std::uint32_t klass_super = 0, klass_subclass = 0, klass_sibling = 0;
  std::uint32_t block_size = 0, block_used = 0, blob_name = 0, blob_size = 0;
  std::uint32_t nmethod_size = 0, nmethod_method = 0, nmethod_id = 0, nmethod_level = 0;
  std::uint32_t nmethod_pcs = 0, pc_desc_size = 0, pc_desc_pc = 0, pc_desc_scope = 0;
  std::uint32_t nmethod_stubs = 0, nmethod_checks = 0, nmethod_handlers = 0;
  // A bit for each Deoptimization::Reason of a check that C2 puts before a loop.
  std::uint32_t loop_trap_reasons = 0;

  // These exist in some releases only, and are 0 in the others.
  std::uint32_t klass_source = 0, pool_source = 0;
  std::uint32_t nmethod_scopes = 0, nmethod_scopes_begin = 0, nmethod_dependencies = 0;
  std::uint32_t nmethod_metadata = 0, nmethod_immutable = 0, nmethod_immutable_size = 0;
  std::uint32_t blob_data = 0, blob_mutable = 0, blob_relocation_size = 0;
  std::uint32_t blob_code = 0, blob_code_begin = 0;

  // The entries in which a constant pool keeps what its calls have resolved to.
  struct CallSites {
    std::uint32_t pool_cache = 0;
    std::uint32_t array = 0;  // In the cache. 0 where the entries are part of the cache itself.
    std::uint32_t first = 0, size = 0;  // A size of 0 if they are not known.
    std::uint32_t method = 0, final_method = 0;
    std::uint32_t flags =
        0;  // Where one field serves both: bit 0 says that a virtual call is final.
  } call_sites;
};

}  // namespace jvmbpf
