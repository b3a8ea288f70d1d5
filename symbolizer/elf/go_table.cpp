#include "symbolizer/elf/go_table.h"

#include <algorithm>

namespace jvmbpf {
namespace {

constexpr std::uint32_t kGo118Magic = 0xfffffff0;
constexpr std::uint32_t kGo120Magic = 0xfffffff1;
constexpr std::size_t kMaxGoSearchBytes = 64 << 20;
constexpr std::uint64_t kGoModuleTextField = 22 * sizeof(std::uint64_t);  // moduledata.text

struct GoTableRow {
  std::uint32_t start;   // From the start of the text.
  std::uint32_t record;  // From the first row. A record holds the start again, then the name.
};

}  // namespace

std::optional<GoTable> GoTable::read_at(const ElfFile& file, const ElfFile::Section& section,
                                        std::uint64_t offset) {
  auto header = file.read<Header>(section.header.sh_offset + offset);
  if (!header || (header->magic != kGo118Magic && header->magic != kGo120Magic) ||
      header->padding != 0 || header->pointer_size != 8 ||
      header->functions >= section.header.sh_size ||
      header->function_count >= section.header.sh_size / sizeof(GoTableRow)) {
    return std::nullopt;
  }
  if (const ElfFile::Section* module = file.section(".go.module")) {  // Since Go 1.26.
    header->text_start =
        file.read<std::uint64_t>(module->header.sh_offset + kGoModuleTextField).value_or(0);
  }
  if (header->text_start == 0) return std::nullopt;
  return GoTable{file, section, offset, *header};
}

std::optional<GoTable> GoTable::find(const ElfFile& file) {
  for (const std::string_view name : {".gopclntab", ".data.rel.ro.gopclntab"}) {
    if (const ElfFile::Section* section = file.section(name)) return read_at(file, *section, 0);
  }
  // The system's linker merges the table of a position-independent program into other data.
  const ElfFile::Section* data = file.section(".data.rel.ro");
  if (data == nullptr || file.section(".go.buildinfo") == nullptr) return std::nullopt;
  const std::string bytes = file.contents(*data, kMaxGoSearchBytes).value_or("");
  constexpr std::string_view kAfterFirstByte{"\xff\xff\xff\0\0", 5};
  for (std::size_t at = 0; at + sizeof(Header) <= bytes.size(); at += alignof(Header)) {
    if (bytes[at + offsetof(Header, pointer_size)] != 8 ||
        bytes.compare(at + 1, kAfterFirstByte.size(), kAfterFirstByte) != 0) {
      continue;
    }
    if (auto table = read_at(file, *data, at)) return table;
  }
  return std::nullopt;
}

std::optional<GoTable::Function> GoTable::function_at(ElfAddr address) const {
  const std::uint64_t rows = section_->header.sh_offset + offset_ + header_.functions;
  const auto row = [&](std::uint64_t index) {
    return file_->read<GoTableRow>(rows + index * sizeof(GoTableRow)).value_or(GoTableRow{});
  };
  const std::uint64_t target = raw(address) - header_.text_start;
  std::uint64_t low = 0;
  std::uint64_t high = header_.function_count;  // One more row gives the end of the last function.
  if (target < row(low).start || target >= row(high).start) return std::nullopt;
  while (high - low > 1) {
    const std::uint64_t middle = low + (high - low) / 2;
    (row(middle).start <= target ? low : high) = middle;
  }
  const GoTableRow found = row(low);
  const auto name = file_->read<std::uint32_t>(rows + found.record + sizeof(found.start));
  if (!name) return std::nullopt;
  return Function{ElfAddr{header_.text_start + found.start},
                  file_->string_at(*section_, offset_ + header_.names + *name),
                  rows + found.record};
}

GoTable::FrameSizes GoTable::frame_sizes(const Function& function) const {
  constexpr std::uint64_t kSizesField = 16;  // _func.pcsp
  const std::uint64_t flags_field = header_.magic == kGo118Magic ? 37 : 41;
  const unsigned flags = file_->read<std::uint8_t>(function.record + flags_field).value_or(0);
  FrameSizes sizes{.is_first_frame = (flags & 1) != 0, .switches_stacks = (flags & 2) != 0};
  const auto start = file_->read<std::uint32_t>(function.record + kSizesField).value_or(0);
  if (start == 0) return sizes;

  // Pairs of varints: a zigzag change of the size, and a length of code. A zero byte ends them.
  const std::string bytes = file_->string_at(*section_, offset_ + header_.pc_values + start);
  std::size_t at = 0;
  const auto varint = [&] {
    std::uint32_t value = 0;
    for (unsigned shift = 0; at < bytes.size() && shift < 32; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(bytes[at++]);
      value |= (byte & 0x7fU) << shift;
      if (byte < 0x80) break;
    }
    return value;
  };
  std::uint32_t size = ~0U;
  for (std::uint64_t end = raw(function.start); at < bytes.size();) {
    const std::uint32_t change = varint();
    size += (change >> 1) ^ -(change & 1);
    end += std::uint64_t{varint()} * header_.instruction_size;
    sizes.steps.push_back({ElfAddr{end}, static_cast<std::int32_t>(size)});
  }
  return sizes;
}

}  // namespace jvmbpf
