#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/elf/elf_file.h"

namespace jvmbpf {

// The function table that the Go runtime (1.18 and later) needs for itself, so that no strip
// removes it. It is searched in the file, and takes no memory.
class GoTable {
 public:
  struct Function {
    ElfAddr start;
    std::string name;
    std::uint64_t record = 0;  // Where its description lies in the file.
  };

  // How a function uses the stack.
  struct FrameSizes {
    struct Step {
      ElfAddr end;
      std::int32_t size;  // Between sp and the return address, up to `end`.
    };
    std::vector<Step> steps;
    bool is_first_frame = false;  // Of a goroutine or a thread.
    bool switches_stacks = false;
  };

  // `file` must stay where it is while the table lives.
  static std::optional<GoTable> find(const ElfFile& file);

  [[nodiscard]] std::optional<Function> function_at(ElfAddr address) const;
  [[nodiscard]] FrameSizes frame_sizes(const Function& function) const;

 private:
  // The runtime's pcHeader. Offsets count from its first byte.
  struct Header {
    std::uint32_t magic;
    std::uint16_t padding;
    std::uint8_t instruction_size, pointer_size;
    std::uint64_t function_count, file_count, text_start;
    std::uint64_t names, units, files, pc_values, functions;
  };

  GoTable(const ElfFile& file, const ElfFile::Section& section, std::uint64_t offset,
          const Header& header)
      : file_(&file), section_(&section), offset_(offset), header_(header) {}
  static std::optional<GoTable> read_at(const ElfFile& file, const ElfFile::Section& section,
                                        std::uint64_t offset);

  const ElfFile* file_;
  const ElfFile::Section* section_;
  std::uint64_t offset_;  // Of the header, in the section.
  Header header_;
};

}  // namespace jvmbpf
