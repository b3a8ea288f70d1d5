#include "symbolizer/elf/go_table.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace jvmbpf {
namespace {

constexpr std::array<std::uint32_t, 4> kGoMagics{0xfffffffb, 0xfffffffa, 0xfffffff0, 0xfffffff1};
constexpr std::size_t kMaxGoSearchBytes = 64 << 20;
constexpr std::uint64_t kGoModuleTextWord = 22;  // moduledata.text

struct GoTableStart {
  std::uint32_t magic;
  std::uint16_t padding;
  std::uint8_t instruction_size, pointer_size;
};

std::uint64_t read_go_number(const ElfFile& file, std::uint64_t offset, std::size_t size) {
  std::uint64_t number = 0;
  return file.read(FileOffset{offset}, &number, size) ? number : 0;
}

}  // namespace

std::optional<GoTable> GoTable::read_at(const ElfFile& file, const ElfFile::Section& section,
                                        std::uint64_t offset) {
  const auto start = file.read<GoTableStart>(section.header.sh_offset + offset);
  const auto* magic = start ? std::ranges::find(kGoMagics, start->magic) : kGoMagics.end();
  const std::uint64_t word_size = file.is_64_bit() ? 8 : 4;
  if (magic == kGoMagics.end() || start->padding != 0 || start->pointer_size != word_size) {
    return std::nullopt;
  }
  const std::uint64_t words = offset + sizeof(GoTableStart);
  const auto word = [&](std::uint64_t index) {
    return read_go_number(file, section.header.sh_offset + words + index * word_size, word_size);
  };
  Header header{.version = static_cast<Version>(magic - kGoMagics.begin()),
                .instruction_size = start->instruction_size,
                .pointer_size = start->pointer_size,
                .function_count = word(0)};
  if (header.version == Version::k1_2) {
    header.names = header.pc_values = header.records = offset;
    header.rows = words + word_size;
  } else {
    const std::uint64_t names = header.version == Version::k1_16 ? 2 : 3;
    header.names = offset + word(names);
    header.pc_values = offset + word(names + 3);
    header.rows = header.records = offset + word(names + 4);
  }
  if (header.version >= Version::k1_18) {
    const ElfFile::Section* module = file.section(".go.module");  // Since Go 1.26.
    header.text_start =
        module == nullptr
            ? word(2)
            : read_go_number(file, module->header.sh_offset + kGoModuleTextWord * word_size,
                             word_size);
    if (header.text_start == 0) return std::nullopt;
  }
  if (header.rows >= section.header.sh_size ||
      header.function_count >= section.header.sh_size / 8) {
    return std::nullopt;
  }
  return GoTable{file, section, header};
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
  for (std::size_t at = 0; at + sizeof(GoTableStart) <= bytes.size(); at += 4) {
    if (bytes[at + 1] != '\xff' ||
        bytes.compare(at + 1, kAfterFirstByte.size(), kAfterFirstByte) != 0 ||
        bytes[at + offsetof(GoTableStart, pointer_size)] != (file.is_64_bit() ? 8 : 4)) {
      continue;
    }
    if (auto table = read_at(file, *data, at)) return table;
  }
  return std::nullopt;
}

std::size_t GoTable::field_size() const {
  return header_.version >= Version::k1_18 ? sizeof(std::uint32_t) : header_.pointer_size;
}

// After the last function's row, one more gives its end.
GoTable::Row GoTable::row(std::uint64_t index) const {
  const std::size_t size = field_size();
  std::array<char, sizeof(Row)> bytes{};
  file_->read(FileOffset{section_->header.sh_offset + header_.rows + index * 2 * size},
              bytes.data(), 2 * size);
  Row row{};
  std::memcpy(&row.start, bytes.data(), size);
  std::memcpy(&row.record, &bytes[size], size);
  return {header_.text_start + row.start,
          section_->header.sh_offset + header_.records + row.record};
}

std::pair<ElfAddr, ElfAddr> GoTable::code() const {
  return {ElfAddr{row(0).start}, ElfAddr{row(header_.function_count).start}};
}

std::optional<GoTable::Function> GoTable::function(std::uint64_t index) const {
  constexpr std::uint64_t kLongestFunction = 1 << 30;
  const auto [start, record] = row(index);
  const std::uint64_t end = row(index + 1).start;
  const auto name = file_->read<std::uint32_t>(record + field_size());
  if (!name || end <= start || end - start > kLongestFunction) return std::nullopt;
  return Function{ElfAddr{start}, ElfAddr{end}, file_->string_at(*section_, header_.names + *name),
                  record + field_size()};
}

std::optional<GoTable::Function> GoTable::function_at(ElfAddr address) const {
  std::uint64_t low = 0;
  std::uint64_t high = header_.function_count;
  if (raw(address) < row(low).start || raw(address) >= row(high).start) return std::nullopt;
  while (high - low > 1) {
    const std::uint64_t middle = low + (high - low) / 2;
    (row(middle).start <= raw(address) ? low : high) = middle;
  }
  auto found = function(low);
  // The file may have changed meanwhile.
  return found && found->start <= address && address < found->end ? found : std::nullopt;
}

std::optional<GoTable::Function> GoTable::function_named(std::string_view name) const {
  constexpr std::uint64_t kMostSearched = 50'000;
  for (std::uint64_t i = 0; i < std::min(header_.function_count, kMostSearched); ++i) {
    if (auto found = function(i); found && found->name == name) return found;
  }
  return std::nullopt;
}

GoTable::FrameSizes GoTable::frame_sizes(const Function& function) const {
  constexpr std::uint64_t kSizesField = 12;  // _func.pcsp
  const std::uint64_t flags_field = header_.version == Version::k1_20 ? 37 : 33;
  const unsigned flags = header_.version == Version::k1_2
                             ? 0
                             : file_->read<std::uint8_t>(function.record + flags_field).value_or(0);
  FrameSizes sizes{.is_first_frame = (flags & 1) != 0, .switches_stacks = (flags & 2) != 0};
  const auto start = file_->read<std::uint32_t>(function.record + kSizesField).value_or(0);
  if (start == 0) return sizes;

  // Pairs of varints: a zigzag change of the size, and a length of code. A zero byte ends them.
  const std::string bytes = file_->string_at(*section_, header_.pc_values + start);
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
