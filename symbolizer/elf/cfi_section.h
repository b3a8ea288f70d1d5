// The entries of .eh_frame or .debug_frame: an FDE for each function, and the CIEs that they share.
#pragma once

#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/elf/range_index.h"

namespace jvmbpf {

struct Cie {
  std::uint64_t code_factor = 1;
  std::int64_t data_factor = 1;
  std::uint64_t return_column = 0;
  std::uint8_t pointer_encoding = 0;
  bool is_64_bit = true;
  bool has_augmentation = false;  // So each of its FDEs has one too.
  bool is_signal_frame = false;
  std::string instructions;
};

struct Fde {
  const Cie* cie;
  std::uint64_t start, size;
  std::string_view instructions;
  std::uint64_t instructions_address;
};

class CfiSection {
 public:
  // Stripping leaves it in place. It is read in pieces, and is empty if the file has none. `file`
  // must stay where it is while the result lives.
  static CfiSection eh_frame(const ElfFile& file);
  // `bytes` must outlive the result too.
  static CfiSection debug_frame(const ElfFile& file, std::string_view bytes);

  // Where each function starts and ends. The values are the offsets of their FDEs.
  RangeIndex index_functions();
  // Valid until the next call.
  std::optional<Fde> fde_at(std::uint32_t offset);

 private:
  struct Entry {
    std::uint64_t end;
    std::optional<std::uint64_t> cie_offset;  // Absent in a CIE itself.
    std::uint64_t body;                       // The offset of what follows that field.
  };

  explicit CfiSection(const ElfFile& file) : file_(&file) {}
  // Fewer at the section's end. Valid until the next call.
  std::string_view bytes_at(std::uint64_t offset, std::uint64_t size);
  std::optional<Entry> entry_at(std::uint64_t offset);
  const Cie* cie_at(std::uint64_t offset);
  std::optional<Fde> read_fde(const Entry& entry, std::uint64_t most_bytes);

  const ElfFile* file_;
  bool is_eh_frame_ = true;
  std::uint64_t address_ = 0, file_offset_ = 0, size_ = 0;
  bool has_known_size_ = true;  // Or else its first empty entry ends it.
  std::uint64_t bytes_read_ = 0;
  std::string_view debug_frame_;
  std::string piece_;  // Of .eh_frame.
  std::uint64_t piece_offset_ = 0;
  absl::node_hash_map<std::uint64_t, std::optional<Cie>> cies_;
};

}  // namespace jvmbpf
