#include "userspace/events/probes/probe_names.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/usage_error.h"
#include "symbolizer/elf/debug_files.h"
#include "symbolizer/elf/symbol_name.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxSymbolText = std::size_t{256} << 20;
constexpr std::size_t kMaxMarkerNotes = std::size_t{16} << 20;

std::string_view take_c_string(std::string_view& bytes) {
  const std::string_view text = bytes.substr(0, bytes.find('\0'));
  bytes.remove_prefix(std::min(bytes.size(), text.size() + 1));
  return text;
}

// A compiler's copy of a whole function stands for it. A piece split from one is no entry at all.
std::optional<std::string_view> without_copy_suffix(std::string_view symbol) {
  for (const std::string_view piece : {".cold", ".part."}) {
    if (symbol.find(piece) != std::string_view::npos) return std::nullopt;
  }
  for (const std::string_view copy : {"@", ".isra.", ".constprop.", ".lto_priv.", ".llvm."}) {
    symbol = symbol.substr(0, symbol.find(copy));
  }
  return symbol;
}

// A word of `name` that its mangled symbol must hold, which saves demangling nearly all others.
std::string_view last_identifier(std::string_view name) {
  name = name.substr(0, name.find_first_of("(<["));
  if (name.find("operator") != std::string_view::npos || name.starts_with("std::")) return {};
  return name.substr(name.find_last_of(":~") + 1);
}

}  // namespace

Result<ProbeName> ProbeName::function(std::string_view text) {
  ProbeName parsed{.name = std::string{text}};
  const std::size_t colon = text.find(':');
  if (colon < text.find('[') && !text.substr(colon).starts_with("::")) {
    parsed.file = text.substr(0, colon);
    parsed.name = text.substr(colon + 1);
  }
  if (!parsed.name.empty()) return parsed;
  return usage_error("a function's name is missing").with_hint("give FUNCTION or FILE:FUNCTION");
}

Result<ProbeName> ProbeName::marker(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || colon == 0 || text.ends_with(':')) {
    return usage_error("a USDT probe is usdt:PROVIDER:NAME")
        .with_hint("`jvmbpf list -p PID usdt:` shows a process's");
  }
  // DTrace's spelling has a dash where the file has two underscores.
  return ProbeName{.kind = Kind::kMarker,
                   .name = std::string{text.substr(0, colon)} +
                           absl::StrReplaceAll(std::string{text.substr(colon)}, {{"-", "__"}})};
}

bool ProbeName::may_be_in(std::string_view path) const {
  if (file.empty() || file == path) return true;
  const std::string_view base = base_name(path);
  return std::ranges::any_of(std::array{file, "lib" + file}, [&](const std::string& stem) {
    return base == stem || base.starts_with(stem + ".") || base.starts_with(stem + "-");
  });
}

Result<ProbeFile> ProbeFile::open(const Fd& file, const std::string& path, const Fd& root) {
  TRY_VALUE(elf, ElfFile::open(Fd{::fcntl(file.get(), F_DUPFD_CLOEXEC, 0)}));
  if (!elf.is_64_bit()) return Error{path + " is not 64-bit code"};
  ProbeFile opened{std::move(elf)};
  if (opened.is_stripped()) opened.debug_file_ = find_debug_files(opened.file_, path, root).main;
  if (opened.is_stripped()) opened.debug_file_ = unpack_debug_data(opened.file_);
  return opened;
}

bool ProbeFile::is_stripped() const {
  return (debug_file_ ? *debug_file_ : file_).section(".symtab") == nullptr;
}

void ProbeFile::for_each_function(
    const std::function<void(std::string_view, const Elf64_Sym&)>& visit) const {
  const auto read_table = [&](const ElfFile& source, std::string_view name) {
    const ElfFile::Section* table = source.section(name);
    const ElfFile::Section* names = table != nullptr ? source.linked_to(*table) : nullptr;
    const auto text = names != nullptr ? source.contents(*names, kMaxSymbolText) : std::nullopt;
    if (!text) return;
    source.for_each_symbol(*table, [&](const Elf64_Sym& symbol) {
      const int type = ELF64_ST_TYPE(symbol.st_info);
      if (type != STT_FUNC && type != STT_GNU_IFUNC) return;
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= text->size()) return;
      if (const auto entry = without_copy_suffix(&(*text)[symbol.st_name])) visit(*entry, symbol);
    });
  };
  read_table(file_, ".dynsym");
  read_table(debug_file_ ? *debug_file_ : file_, ".symtab");
}

void ProbeFile::for_each_marker(
    const std::function<void(std::string_view, UprobePoint)>& visit) const {
  struct Addresses {
    std::uint64_t instruction, base, semaphore;
  };
  const ElfFile::Section* section = file_.section(".note.stapsdt");
  const auto notes = section != nullptr ? file_.contents(*section, kMaxMarkerNotes) : std::nullopt;
  if (!notes) return;
  const ElfFile::Section* base = file_.section(".stapsdt.base");
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (std::string_view rest = *notes; rest.size() >= sizeof(Elf64_Nhdr);) {
    Elf64_Nhdr header;
    std::memcpy(&header, rest.data(), sizeof(header));
    const std::size_t start = sizeof(header) + padded(header.n_namesz);
    if (start + header.n_descsz > rest.size() || header.n_descsz < sizeof(Addresses)) return;
    Addresses at{};
    std::memcpy(&at, &rest[start], sizeof(at));
    std::string_view strings = rest.substr(start + sizeof(at), header.n_descsz - sizeof(at));
    rest.remove_prefix(std::min(rest.size(), start + padded(header.n_descsz)));

    std::string name{take_c_string(strings)};
    name.append(":").append(take_c_string(strings));
    const std::uint64_t moved =
        base != nullptr ? base->header.sh_addr - at.base : 0;  // By prelink.
    const auto instruction = file_.to_file_offset(ElfAddr{at.instruction + moved});
    const auto semaphore =
        at.semaphore == 0 ? FileOffset{} : file_.to_file_offset(ElfAddr{at.semaphore + moved});
    if (instruction && semaphore) visit(name, {*instruction, *semaphore});
  }
}

ProbeFile::Found ProbeFile::find(const ProbeName& wanted) const {
  Found found;
  const auto add = [&](UprobePoint point) {
    if (std::ranges::count(found.points, point.instruction, &UprobePoint::instruction) == 0) {
      found.points.push_back(point);
    }
  };
  if (wanted.kind == ProbeName::Kind::kMarker) {
    for_each_marker([&](std::string_view name, UprobePoint point) {
      if (name == wanted.name) add(point);
    });
    return found;
  }
  const std::string_view word = last_identifier(wanted.name);
  for_each_function([&](std::string_view symbol, const Elf64_Sym& entry) {
    if (symbol != wanted.name) {
      if (!is_mangled(symbol) || symbol.find(word) == std::string_view::npos) return;
      const auto [name, signature] = demangle(std::string{symbol});
      if (name != wanted.name && name + signature != wanted.name) return;
    }
    found.is_indirect |= ELF64_ST_TYPE(entry.st_info) == STT_GNU_IFUNC;
    if (const auto offset = file_.to_file_offset(ElfAddr{entry.st_value})) add({*offset});
  });
  if (found.is_indirect) found.points.clear();
  return found;
}

void ProbeFile::for_each_name(ProbeName::Kind kind,
                              const std::function<void(std::string_view)>& visit) const {
  if (kind == ProbeName::Kind::kMarker) {
    for_each_marker([&](std::string_view name, UprobePoint) { visit(name); });
    return;
  }
  for_each_function([&](std::string_view symbol, const Elf64_Sym& entry) {
    if (ELF64_ST_TYPE(entry.st_info) == STT_FUNC) visit(demangle(std::string{symbol}).name);
  });
}

}  // namespace jvmbpf
