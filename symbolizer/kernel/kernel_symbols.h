#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/frame_table.h"
#include "base/types.h"

namespace jvmbpf {

// Names the code of the kernel, its modules and BPF programs. For one thread at a time.
class KernelSymbols {
 public:
  // Gives "NAME", "NAME [MODULE]", or for an address that has none "" or "0x" and its digits.
  using AskKernel = std::function<std::string(std::uint64_t address)>;

  // With no `ask`, it reads `path` on first use, and again, rarely, for code loaded since.
  KernelSymbols(FrameTable& frames, AskKernel ask, std::string path = "/proc/kallsyms");
  KernelSymbols(KernelSymbols&&) noexcept;
  KernelSymbols& operator=(KernelSymbols&&) noexcept;
  ~KernelSymbols();

  // `[kernel]`, flagged as unnamed, when no symbol covers the address.
  FrameId frame_at(VirtAddr address);

  // For perf's PERF_RECORD_KSYMBOL. With these, BPF programs are named even if they live for a
  // moment, or take over another's address.
  void add_code(VirtAddr start, std::uint32_t size, std::string_view name);
  void remove_code(VirtAddr start);

  // Whether the list was read and gave no address, as under kernel.kptr_restrict = 2.
  [[nodiscard]] bool hidden() const;
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace jvmbpf
