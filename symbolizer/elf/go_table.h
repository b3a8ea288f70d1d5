#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "symbolizer/elf/elf_file.h"

namespace jvmbpf {

// The function table that the Go runtime needs for itself, so that no strip
// removes it. It is searched in the file, and takes no memory.
class GoTable {
 public:
  struct Function {
    ElfAddr start, end;
    std::string name;
    std::uint64_t record = 0;  // Where its description goes on in the file, after its start.
  };

  // How a function uses the stack.
  struct FrameSizes {
    struct Step {
      ElfAddr end;
      std::int32_t size;  // Between sp and the return address, up to `end`.
    };
    std::vector<Step> steps;
    // Go 1.17 began to mark these.
    bool is_first_frame = false;  // Of a goroutine or a thread.
    bool switches_stacks = false;
  };

  // `file` must stay where it is while the table lives.
  static std::optional<GoTable> find(const ElfFile& file);

  [[nodiscard]] std::optional<Function> function_at(ElfAddr address) const;
  // Looks at one function after another, so it is for those of the runtime, which come early.
  [[nodiscard]] std::optional<Function> function_named(std::string_view name) const;
  [[nodiscard]] FrameSizes frame_sizes(const Function& function) const;
  // The start of the first function, and the end of the last.
  [[nodiscard]] std::pair<ElfAddr, ElfAddr> code() const;

 private:
  // The releases that changed the table.
  enum class Version { k1_2, k1_16, k1_18, k1_20 };

  // From the runtime's pcHeader. Offsets count from the section's first byte.
  struct Header {
    Version version;
    std::uint8_t instruction_size, pointer_size;
    std::uint64_t function_count, text_start;
    std::uint64_t names, pc_values, rows, records;
  };
  struct Row {
    std::uint64_t start, record;
  };

  GoTable(const ElfFile& file, const ElfFile::Section& section, const Header& header)
      : file_(&file), section_(&section), header_(header) {}
  static std::optional<GoTable> read_at(const ElfFile& file, const ElfFile::Section& section,
                                        std::uint64_t offset);
  // Of a function's start in a row and in its record.
  [[nodiscard]] std::size_t field_size() const;
  [[nodiscard]] Row row(std::uint64_t index) const;
  [[nodiscard]] std::optional<Function> function(std::uint64_t index) const;

  const ElfFile* file_;
  const ElfFile::Section* section_;
  Header header_;
};

}  // namespace jvmbpf
