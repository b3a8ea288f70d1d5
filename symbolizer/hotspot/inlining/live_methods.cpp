#include "symbolizer/hotspot/inlining/live_methods.h"

#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {

LiveMethods::Method& LiveMethods::read(std::uint64_t method) {
  constexpr std::uint16_t kHugeMethodLimit = 8000;  // By default no larger method is compiled.
  const auto [entry, is_new] = methods_.try_emplace(method);
  if (!is_new) return entry->second;
  const std::uint64_t address = pointer_at(memory_, method + layout_.method_const);
  const VmBytes constant{memory_, address, layout_.const_size};
  entry->second.pool = constant.at(layout_.const_pool);
  if (const auto size = constant.at<std::uint16_t>(layout_.const_code_size);
      size <= kHugeMethodLimit) {
    entry->second.bytecodes = VmBytes{memory_, address + layout_.const_size, size}.view();
  }
  return entry->second;
}

std::string LiveMethods::bytecodes(std::uint64_t method) {
  constexpr std::int64_t kCostOfAsking = 512;
  if (bytes_left_ <= 0) return {};
  const std::string& code = read(method).bytecodes;
  bytes_left_ -= kCostOfAsking + std::ssize(code);
  return code;
}

// The interpreter fills in a call's entry when it first makes the call.
std::optional<std::uint64_t> LiveMethods::callee(std::uint64_t method, const Invoke& invoke) {
  const NameLayout::CallSites& sites = layout_.call_sites;
  if (sites.size == 0) return std::nullopt;
  Method& caller = read(method);
  if (caller.call_sites == 0) {
    const std::uint64_t cache = pointer_at(memory_, caller.pool + sites.pool_cache);
    caller.call_sites =
        (sites.array != 0 ? pointer_at(memory_, cache + sites.array) : cache) + sites.first;
  }
  const VmBytes entry{memory_, caller.call_sites + std::uint64_t{invoke.index} * sites.size,
                      sites.size};
  if (!entry) return std::nullopt;
  if (invoke.kind != Invoke::Kind::kVirtual) return entry.at(sites.method);
  // Unless the method is final, the entry has an index into a table, or what `super` calls.
  const std::uint64_t target = entry.at(sites.final_method);
  const bool is_final = sites.flags == 0 || (entry.at<std::uint8_t>(sites.flags) & 1) != 0;
  return is_final && target > UINT16_MAX ? std::optional{target} : std::nullopt;
}

}  // namespace jvmbpf
