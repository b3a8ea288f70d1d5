#include "symbolizer/elf/symbol_name.h"

#include <optional>
#include <stdexcept>
#include <tuple>

#define HAVE_DECL_BASENAME 1  // Otherwise libiberty declares one that clashes with glibc's.
#include <libiberty/demangle.h>

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxDemangledBytes = 16 << 10;

// Back references let a short symbol expand to terabytes, and unwinding is the only way to stop a
// demangler. The callback forms keep their state on the stack.
void append_demangled(const char* piece, std::size_t size, void* opaque) {
  auto& text = *static_cast<std::string*>(opaque);
  if (text.size() + size > kMaxDemangledBytes) throw std::length_error{"demangled name"};
  text.append(piece, size);
}

std::optional<std::string> run_demangler(decltype(&rust_demangle_callback) demangler,
                                         const std::string& symbol, int options) {
  std::string text;
  try {
    if (demangler(symbol.c_str(), options, append_demangled, &text) == 0) return std::nullopt;
  } catch (const std::length_error&) {
    return std::nullopt;
  }
  return text;
}

}  // namespace

bool is_mangled(std::string_view symbol) {
  return symbol.starts_with("_Z") || symbol.starts_with("_R");
}

DemangledName demangle(const std::string& symbol) {
  if (!is_mangled(symbol)) return {symbol, {}};
  // First, because Rust's older scheme is also valid C++, with a hash as its last part.
  if (auto rust = run_demangler(rust_demangle_callback, symbol, 0)) return {std::move(*rust), {}};
  auto name = run_demangler(cplus_demangle_v3_callback, symbol, DMGL_ANSI);
  if (!name) return {symbol, {}};
  std::string full =
      run_demangler(cplus_demangle_v3_callback, symbol, DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP)
          .value_or("");
  full = full.substr(0, full.find(" [clone "));
  std::string signature = full.starts_with(*name) ? full.substr(name->size()) : "";
  return {std::move(*name), std::move(signature)};
}

bool is_better_alias(std::string_view name, std::string_view other) {
  const auto rank = [](std::string_view text) {
    return std::tuple{text.find_first_not_of('_'), text.size(), text};
  };
  return rank(name) < rank(other);
}

}  // namespace jvmbpf
