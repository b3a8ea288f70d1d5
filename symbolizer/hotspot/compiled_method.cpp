#include "symbolizer/hotspot/compiled_method.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "symbolizer/hotspot/name_layout.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

constexpr int kMaxInlineDepth = 256;  // MaxForceInlineLevel is 100.
constexpr std::size_t kMaxScopes = 1 << 17;
constexpr std::uint64_t kMaxCodeSize = 1 << 20;  // The compilers give up at about half of that.

struct NmethodHeader {
  std::uint64_t method, pcs, pcs_end, scopes, scopes_end, metadata;
  std::uint64_t code, code_end, checks, checks_end, handlers, handlers_end;
  std::uint8_t level;
  bool operator==(const NmethodHeader&) const = default;
};

std::optional<NmethodHeader> read_nmethod_header(const Memory& memory, const NameLayout& layout,
                                                 std::uint64_t address, std::uint32_t compile_id) {
  const VmBytes block{memory, address - layout.block_size, layout.block_size + layout.nmethod_size};
  const auto word = [&](std::uint32_t field) { return block.at(layout.block_size + field); };
  const auto number = [&](std::uint32_t field) {
    return block.at<std::uint32_t>(layout.block_size + field);
  };
  if (block.at<std::uint8_t>(layout.block_used) == 0 || number(layout.nmethod_id) != compile_id) {
    return std::nullopt;
  }
  NmethodHeader header{};
  header.method = word(layout.nmethod_method);
  header.level = number(layout.nmethod_level) & 0xff;
  header.code = layout.blob_code_begin != 0 ? word(layout.blob_code_begin)
                                            : address + number(layout.blob_code);
  header.code_end = address + number(layout.nmethod_stubs);
  if (layout.nmethod_immutable == 0) {
    header.scopes = layout.nmethod_scopes_begin != 0 ? word(layout.nmethod_scopes_begin)
                                                     : address + number(layout.nmethod_scopes);
    header.pcs = header.scopes_end = address + number(layout.nmethod_pcs);
    header.pcs_end = address + number(layout.nmethod_dependencies);
    header.metadata = address + number(layout.nmethod_metadata);
    header.handlers = address + number(layout.nmethod_handlers);
    header.handlers_end = header.checks = address + number(layout.nmethod_checks);
    header.checks_end = address + number(layout.blob_size);
    return header;
  }
  // From JDK 23 the debug data is in malloc memory. Once freed, it points at the blob's end.
  const std::uint64_t data = word(layout.nmethod_immutable);
  const std::uint32_t size = number(layout.nmethod_immutable_size);
  if (size == 0) return header;
  if (data == address + number(layout.blob_size)) return std::nullopt;
  header.pcs = data + number(layout.nmethod_pcs);
  header.pcs_end = header.scopes = data + number(layout.nmethod_scopes);
  header.scopes_end = data + size;
  header.checks = data + (number(layout.nmethod_checks) & 0xffff);
  header.handlers_end = header.pcs;
  header.handlers = header.checks_end = data + (number(layout.nmethod_handlers) & 0xffff);
  header.metadata =
      layout.blob_mutable != 0
          ? word(layout.blob_mutable) + number(layout.blob_relocation_size)
          : address + number(layout.blob_data) + (number(layout.nmethod_metadata) & 0xffff);
  return header;
}

// Builds the tree of scopes. Those that differ only in their values, which we skip, become one.
class ScopeDecoder {
 public:
  ScopeDecoder(std::string_view bytes, std::uint32_t excluded_bytes, std::size_t pc_descs,
               CompiledMethod& code)
      : bytes_(bytes), excluded_bytes_(excluded_bytes), code_(code) {
    by_offset_.reserve(std::min(2 * pc_descs, kMaxScopes));
    by_content_.reserve(std::min(pc_descs, kMaxScopes));
  }

  struct Decoded {
    std::uint32_t scope = CompiledMethod::kNoScope;
    bool has_values = false;
    int frames = 0;
  };

  std::optional<Decoded> decode(std::uint32_t offset, int depth = 0) {
    if (offset == 0) return Decoded{};
    if (const auto found = by_offset_.find(offset); found != by_offset_.end()) return found->second;
    if (offset >= bytes_.size() || depth > kMaxInlineDepth || by_offset_.size() > kMaxScopes) {
      return std::nullopt;
    }
    CompressedStream stream{bytes_.substr(offset), excluded_bytes_};
    const std::uint32_t caller_offset = stream.number();
    const std::uint32_t method = stream.number() - 1;
    const std::uint32_t bci = std::max(stream.number(), 1U) - 1;  // Method entry counts as 0.
    std::uint32_t values = 0;
    for (int list = 0; list < 3; ++list) values |= stream.number();
    if (stream.failed() || method > 0xffff) return std::nullopt;
    const auto caller = decode(caller_offset, depth + 1);
    if (!caller || caller->frames >= kMaxInlineDepth) return std::nullopt;

    const CompiledMethod::Scope scope{caller->scope, static_cast<std::uint16_t>(method),
                                      static_cast<std::uint16_t>(bci)};
    const std::uint64_t key = std::uint64_t{scope.caller} << 32 | method << 16 | scope.bci;
    const auto [index, added] = by_content_.try_emplace(key, code_.scopes.size());
    if (added) code_.scopes.push_back(scope);
    return by_offset_[offset] = {index->second, values != 0 || caller->has_values,
                                 caller->frames + 1};
  }

 private:
  std::string_view bytes_;
  std::uint32_t excluded_bytes_;
  CompiledMethod& code_;
  absl::flat_hash_map<std::uint32_t, Decoded> by_offset_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> by_content_;
};

bool read_pc_descs(const Memory& memory, const NameLayout& layout, const NmethodHeader& header,
                   CompiledMethod& code) {
  code.is_native_wrapper = header.pcs == header.pcs_end;
  if (code.is_native_wrapper) return true;
  const VmBytes pcs{memory, header.pcs, header.pcs_end - header.pcs};
  const VmBytes scopes{memory, header.scopes, header.scopes_end - header.scopes};
  if (!pcs) return false;
  const std::size_t count = pcs.view().size() / layout.pc_desc_size;
  ScopeDecoder decoder{scopes.view(), layout.excluded_bytes, count, code};
  code.pc_descs.reserve(count);
  for (std::size_t at = 0; at < pcs.view().size(); at += layout.pc_desc_size) {
    const auto offset = pcs.at<std::uint32_t>(at + layout.pc_desc_pc);
    const auto decoded = decoder.decode(pcs.at<std::uint32_t>(at + layout.pc_desc_scope));
    if (!decoded) return false;
    if (decoded->scope == CompiledMethod::kNoScope) continue;  // A sentinel stands at each end.
    if (!code.pc_descs.empty() && offset < code.pc_descs.back().offset) return false;
    code.pc_descs.push_back({offset, decoded->scope, decoded->has_values});
  }
  code.scopes.shrink_to_fit();
  return true;
}

bool read_scope_methods(const Memory& memory, const NmethodHeader& header, CompiledMethod& code) {
  std::size_t count = 0;
  for (const auto& scope : code.scopes) count = std::max(count, scope.method + std::size_t{1});
  code.methods.resize(count);
  if (count > 0 &&
      !memory.read(VirtAddr{header.metadata}, code.methods.data(), count * sizeof(std::uint64_t))) {
    return false;
  }
  code.outer_method = header.method;
  for (const auto& scope : code.scopes) {
    if (scope.caller != CompiledMethod::kNoScope) continue;
    // Before JDK 20, code that waits to be freed has forgotten its method, but its scopes have not.
    if (code.outer_method == 0) code.outer_method = code.methods[scope.method];
    if (code.outer_method != code.methods[scope.method]) return false;
  }
  return code.outer_method != 0;
}

// A count, then that many pairs. An empty table takes no room.
std::vector<CompiledCode::ImplicitCheck> read_implicit_checks(const Memory& memory,
                                                              const NmethodHeader& header) {
  using Check = CompiledCode::ImplicitCheck;
  if (header.checks >= header.checks_end) return {};
  const VmBytes table{memory, header.checks, header.checks_end - header.checks};
  const std::uint32_t count = table.at<std::uint32_t>(0);
  if (sizeof(count) + count * sizeof(Check) > table.view().size()) return {};
  std::vector<Check> checks(count);
  for (std::size_t i = 0; i < count; ++i) {
    checks[i] = table.at<Check>(sizeof(count) + i * sizeof(Check));
  }
  return checks;
}

// For each call a row with the number of its handlers and its offset, and then theirs.
std::vector<std::uint32_t> read_throwing_calls(const Memory& memory, const NmethodHeader& header) {
  struct Row {
    std::uint32_t count, offset, depth;
  };
  if (header.handlers >= header.handlers_end) return {};
  const VmBytes table{memory, header.handlers, header.handlers_end - header.handlers};
  std::vector<std::uint32_t> calls;
  for (std::size_t at = 0; at + sizeof(Row) <= table.view().size();) {
    const auto row = table.at<Row>(at);
    calls.push_back(row.offset);
    at += (std::size_t{row.count} + 1) * sizeof(Row);
  }
  std::ranges::sort(calls);
  return calls;
}

}  // namespace

std::optional<CompiledMethod> CompiledMethod::read(const Memory& memory, const NameLayout& layout,
                                                   std::uint64_t address,
                                                   std::uint32_t compile_id) {
  const auto header = read_nmethod_header(memory, layout, address, compile_id);
  CompiledMethod code;
  if (!header || !read_pc_descs(memory, layout, *header, code) ||
      !read_scope_methods(memory, *header, code) ||
      read_nmethod_header(memory, layout, address, compile_id) != header) {
    return std::nullopt;
  }
  code.tier = header->level >= 1 && header->level <= 3 ? FrameKind::kC1 : FrameKind::kC2;
  return code;
}

bool CompiledMethod::is_alive(const Memory& memory, const NameLayout& layout, std::uint64_t address,
                              std::uint32_t compile_id) {
  const auto header = read_nmethod_header(memory, layout, address, compile_id);
  return header && header->method != 0;
}

const CompiledMethod::PcDesc* CompiledMethod::next_pc_desc(std::uint32_t offset) const {
  const auto found = std::ranges::lower_bound(pc_descs, offset, {}, &PcDesc::offset);
  return found == pc_descs.end() ? nullptr : &*found;
}

std::size_t CompiledMethod::bytes() const {
  constexpr std::size_t kOverhead = 2 * sizeof(CompiledMethod);  // Empty slots, malloc's headers.
  return kOverhead + pc_descs.size() * sizeof(PcDesc) + scopes.size() * sizeof(Scope) +
         methods.size() * sizeof(std::uint64_t);
}

std::optional<CompiledCode> CompiledCode::read(const Memory& memory, const NameLayout& layout,
                                               std::uint64_t address, std::uint32_t compile_id) {
  const auto header = read_nmethod_header(memory, layout, address, compile_id);
  if (!header || header->code_end - header->code > kMaxCodeSize) return std::nullopt;
  CompiledCode code{std::string(header->code_end - header->code, '\0'),
                    read_implicit_checks(memory, *header), read_throwing_calls(memory, *header)};
  if (!memory.read(VirtAddr{header->code}, code.bytes.data(), code.bytes.size()) ||
      read_nmethod_header(memory, layout, address, compile_id) != header) {
    return std::nullopt;
  }
  return code;
}

}  // namespace jvmbpf
