#pragma once

#include <libelf.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

// An executable, a library or a debug file. Its owner may cut or rewrite it at any time, so it is
// read and never mapped. Calls through get() are for one thread at a time; the rest are safe on
// any.
class ElfFile {
 public:
  struct Section {
    std::string name;
    Elf64_Shdr header;  // Widened, if the file is 32-bit.
  };

  static Result<ElfFile> open(Fd fd);

  // libelf loads a whole section on first use and keeps it: look at its size beforehand.
  [[nodiscard]] Elf* get() const { return elf_.get(); }
  [[nodiscard]] const Fd& fd() const { return fd_; }

  // In lower-case hexadecimal; empty if there is none.
  [[nodiscard]] const std::string& build_id() const { return build_id_; }
  [[nodiscard]] ElfAddr entry() const { return ElfAddr{header_.e_entry}; }
  [[nodiscard]] unsigned machine() const { return header_.e_machine; }
  [[nodiscard]] bool is_64_bit() const { return header_.e_ident[EI_CLASS] == ELFCLASS64; }

  [[nodiscard]] std::optional<ElfAddr> to_elf_addr(FileOffset offset) const;
  [[nodiscard]] std::optional<FileOffset> to_file_offset(ElfAddr address) const;
  // What a process adds to the file's addresses, from where it maps some of its code.
  [[nodiscard]] std::optional<std::uint64_t> load_bias(VirtAddr start, FileOffset offset) const;

  [[nodiscard]] std::span<const Elf64_Phdr> segments() const { return segments_; }
  [[nodiscard]] std::span<const Section> sections() const { return sections_; }
  // Null unless the file holds the section's bytes.
  [[nodiscard]] const Section* section(std::string_view name) const;

  // All of the bytes, or false.
  bool read(FileOffset offset, void* out, std::size_t size) const;
  template <typename T>
  [[nodiscard]] std::optional<T> read(std::uint64_t offset) const {
    T value;
    if (!read(FileOffset{offset}, &value, sizeof(value))) return std::nullopt;
    return value;
  }
  // The section as stored, unless it is longer than `limit`.
  [[nodiscard]] std::optional<std::string> contents(const Section& section,
                                                    std::size_t limit) const;
  // The string at `offset` within a section, cut at 4 KB; empty if it can't be read.
  [[nodiscard]] std::string string_at(const Section& section, std::uint64_t offset) const;

  // The string table of .symtab or .dynsym, or null.
  [[nodiscard]] const Section* linked_to(const Section& section) const;
  // Visits .symtab or .dynsym in order, holding only a small piece of it at a time.
  void for_each_symbol(const Section& table,
                       const std::function<void(const Elf64_Sym&)>& visit) const;

  // Defined symbols, in .dynsym and then in .symtab. A call with a new name reads the tables, so
  // ask for several at once.
  [[nodiscard]] std::optional<ElfAddr> find_symbol(std::string_view name) const;
  [[nodiscard]] std::vector<std::optional<ElfAddr>> find_symbols(
      std::span<const std::string_view> names) const;

 private:
  struct SearchedSymbols {
    std::mutex mutex;
    std::map<std::string, std::optional<ElfAddr>, std::less<>> by_name;
  };

  explicit ElfFile(Fd fd) : fd_(std::move(fd)) {}
  void read_tables();
  [[nodiscard]] std::vector<std::optional<ElfAddr>> search_symbols(
      std::span<const std::string_view> names) const;
  void read_build_id(std::uint64_t offset, std::uint64_t size, std::uint64_t alignment);

  Fd fd_;
  std::unique_ptr<Elf, DeleteWith<elf_end>> elf_;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
  std::vector<Section> sections_;
  std::string build_id_;
  std::unique_ptr<SearchedSymbols> searched_ = std::make_unique<SearchedSymbols>();
};

}  // namespace jvmbpf
