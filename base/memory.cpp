#include "base/memory.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/careful_io.h"
#include "base/file.h"

namespace jvmbpf {

std::optional<std::string> Memory::c_string(std::uint64_t address, std::size_t limit) const {
  // Aligned pieces never cross into an unmapped page that the string does not reach.
  constexpr std::size_t kPiece = 256;
  std::array<char, kPiece> piece;
  std::string text;
  while (text.size() < limit) {
    const std::uint64_t at = address + text.size();
    const std::size_t size = std::min(kPiece - at % kPiece, limit - text.size());
    if (!read(VirtAddr{at}, piece.data(), size)) return std::nullopt;
    const std::size_t length = ::strnlen(piece.data(), size);
    text.append(piece.data(), length);
    if (length < size) return text;
  }
  return std::nullopt;
}

Result<ProcessMemory> ProcessMemory::open(Pid pid) {
  TRY_VALUE(fd, open_carefully(AT_FDCWD, proc_path(pid, "mem"), O_RDONLY));
  return ProcessMemory{pid, std::move(fd)};
}

bool ProcessMemory::read(VirtAddr address, void* out, std::size_t size) const {
  return read_memory_carefully(fd_, served_, raw(address), out, size);
}

}  // namespace jvmbpf
