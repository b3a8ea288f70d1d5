#pragma once

#include <absl/container/flat_hash_map.h>

#include "symbolizer/hotspot/inlining/callees.h"
#include "symbolizer/hotspot/name_layout.h"

namespace jvmbpf {

// Reads methods from a running JVM, each once. It lives no longer than something keeps them loaded.
class LiveMethods final : public MethodReader {
 public:
  LiveMethods(const Memory& memory, const NameLayout& layout) : memory_(memory), layout_(layout) {}

  std::string bytecodes(std::uint64_t method) override;
  std::optional<std::uint64_t> callee(std::uint64_t method, const Invoke& invoke) override;

  [[nodiscard]] bool has_read() const { return !methods_.empty(); }

 private:
  struct Method {
    std::string bytecodes;
    std::uint64_t pool = 0;
    std::uint64_t call_sites = 0;  // The pool's resolved entries, once they are needed.
  };
  Method& read(std::uint64_t method);

  const Memory& memory_;
  const NameLayout& layout_;
  absl::flat_hash_map<std::uint64_t, Method> methods_;
  // A JVM chooses its methods, and the caller's work grows with what it is given.
  std::int64_t bytes_left_ = 128 << 10;
};

}  // namespace jvmbpf
