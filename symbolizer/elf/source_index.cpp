#include "symbolizer/elf/source_index.h"

#include <dwarf.h>
#include <sys/stat.h>

#include <tuple>

#include "symbolizer/elf/symbol_name.h"

namespace jvmbpf {
namespace {

constexpr std::int64_t kMaxDwarfSteps = 2'000'000;
constexpr int kMaxNamespaceDepth = 32;
constexpr int kMaxScopeDepth = 256;
constexpr std::size_t kMaxDwarfString = 4096;
constexpr std::uint32_t kMaxLineProgramBytes = 1 << 20;
// What libdw allocates for a unit, and for a line table per byte of its program.
constexpr std::size_t kBytesPerUnit = 1536;
constexpr std::size_t kBytesPerLineProgramByte = 12;

std::string_view bounded(const char* text) {
  return text != nullptr ? std::string_view{text, ::strnlen(text, kMaxDwarfString)} : "";
}

std::optional<Dwarf_Word> number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) != 0) return std::nullopt;
  return value;
}

// Only the linkage name is qualified. In C it is an internal alias, like glibc's `__GI_memcpy`.
std::string_view function_name_of(Dwarf_Die& die) {
  Dwarf_Attribute attribute;
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    const auto linkage = bounded(dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute)));
    if (is_mangled(linkage)) return linkage;
  }
  return bounded(dwarf_diename(&die));
}

SourceIndex::Place line_at(Dwarf_Die& unit, ElfAddr address) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, raw(address));
  int line = 0;
  if (dwarf_lineno(row, &line) != 0) return {};
  return {{}, bounded(dwarf_linesrc(row, nullptr, nullptr)), static_cast<std::uint32_t>(line)};
}

SourceIndex::Place call_site_of(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Files* files = nullptr;
  const auto file = number_of(inlined, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  return {{},
          bounded(dwarf_filesrc(files, *file, nullptr, nullptr)),
          static_cast<std::uint32_t>(number_of(inlined, DW_AT_call_line).value_or(0))};
}

// GCC splits a function in two, and may inline the second part into the first again. That is no
// call, and has the line of the function's heading.
bool is_called_from_its_heading(Dwarf_Die& inlined) {
  Dwarf_Attribute attribute;
  Dwarf_Word call = 0;
  int heading = 0;
  return dwarf_formudata(dwarf_attr(&inlined, DW_AT_call_line, &attribute), &call) == 0 &&
         dwarf_decl_line(&inlined, &heading) == 0 && call == static_cast<Dwarf_Word>(heading);
}

}  // namespace

std::shared_ptr<SourceIndex> SourceIndex::open(const ElfFile& file, const ElfFile* shared_dwarf) {
  struct stat status {};
  if (file.section(".debug_info") == nullptr || ::fstat(file.fd().get(), &status) != 0) return {};
  if (file.section(".gnu_debugaltlink") != nullptr && shared_dwarf == nullptr) return {};

  // The shared file is part of it, or one process could supply that file for all.
  struct stat shared {};
  if (shared_dwarf != nullptr && ::fstat(shared_dwarf->fd().get(), &shared) != 0) return {};
  using Identity = std::tuple<dev_t, ino_t, time_t, long, dev_t, ino_t>;
  static std::mutex mutex;
  static absl::flat_hash_map<Identity, std::weak_ptr<SourceIndex>> in_use;
  const std::lock_guard lock{mutex};
  absl::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  auto& known = in_use[{status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec,
                        shared.st_dev, shared.st_ino}];
  if (auto index = known.lock()) return index;
  auto index = std::make_shared<SourceIndex>();
  if (!index->load(file, shared_dwarf)) return {};
  known = index;
  return index;
}

// From the units themselves, because clang writes no .debug_aranges.
bool SourceIndex::load(const ElfFile& file, const ElfFile* shared_dwarf) {
  dwarf_ = DwarfFile::open(file, budget_);
  if (!dwarf_) return false;
  if (shared_dwarf != nullptr) {
    shared_dwarf_ = DwarfFile::open(*shared_dwarf, budget_);
    if (!shared_dwarf_) return false;
    dwarf_setalt(dwarf_->get(), shared_dwarf_->get());
  }
  steps_left_ = kMaxDwarfSteps;
  RangeIndex& ranges = unit_ranges_.emplace(file);
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(dwarf_->get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    if (!budget_.take(kBytesPerUnit)) return false;
    if (dwarf_tag(&die) == DW_TAG_compile_unit) add_ranges(die, ranges);
  }
  ranges.sort();
  return budget_.take(ranges.memory_bytes());
}

void SourceIndex::add_ranges(Dwarf_Die& die, RangeIndex& index) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  std::ptrdiff_t next = 0;
  while (--steps_left_ > 0 && (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0) {
    if (start < end)
      index.add(start, end - start, static_cast<std::uint32_t>(dwarf_dieoffset(&die)));
  }
}

bool SourceIndex::holds(Dwarf_Die& die, ElfAddr address) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  std::ptrdiff_t next = 0;
  while (--steps_left_ > 0 && (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0) {
    if (raw(address) >= start && raw(address) < end) return true;
  }
  return false;
}

// NOLINTNEXTLINE(misc-no-recursion): to a bounded depth.
void SourceIndex::index_functions(Dwarf_Die& parent, int depth, RangeIndex& functions) {
  Dwarf_Die die;
  if (depth > kMaxNamespaceDepth || dwarf_child(&parent, &die) != 0) return;
  do {
    if (dwarf_tag(&die) == DW_TAG_subprogram) add_ranges(die, functions);
    // Functions hide in namespaces and classes, and lambdas in other functions.
    index_functions(die, depth + 1, functions);
  } while (--steps_left_ > 0 && dwarf_siblingof(&die, &die) == 0);
}

const SourceIndex::Unit& SourceIndex::unit_for(Dwarf_Die& die) {
  const auto [entry, added] =
      units_.try_emplace(dwarf_dieoffset(&die), Unit{RangeIndex{dwarf_->elf()}});
  Unit& unit = entry->second;
  if (!added) return unit;
  index_functions(die, 0, unit.functions);
  unit.functions.sort();
  if (!budget_.take(unit.functions.memory_bytes())) unit.functions = RangeIndex{dwarf_->elf()};
  const auto program = number_of(die, DW_AT_stmt_list);
  const auto size = program ? dwarf_->line_program_size(*program) : std::nullopt;
  unit.has_lines =
      size && *size <= kMaxLineProgramBytes && budget_.take(*size * kBytesPerLineProgramByte);
  return unit;
}

std::optional<Dwarf_Die> SourceIndex::child_holding(Dwarf_Die& parent, ElfAddr address) {
  Dwarf_Die die;
  if (dwarf_child(&parent, &die) != 0) return std::nullopt;
  do {
    const int tag = dwarf_tag(&die);
    if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) && holds(die, address)) {
      return die;
    }
  } while (--steps_left_ > 0 && dwarf_siblingof(&die, &die) == 0);
  return std::nullopt;
}

std::vector<SourceIndex::Place> SourceIndex::places_at(ElfAddr address) {
  const std::lock_guard lock{mutex_};
  const auto die_at = [&](const RangeIndex& index) -> std::optional<Dwarf_Die> {
    const RangeIndex::Range* range = index.find(address);
    Dwarf_Die die;
    if (range == nullptr || dwarf_offdie(dwarf_->get(), range->value, &die) == nullptr) return {};
    return die;
  };
  // A file that once used up its steps is not walked again.
  auto unit_die = steps_left_ > 0 ? die_at(*unit_ranges_) : std::nullopt;
  if (!unit_die) return {};
  steps_left_ = kMaxDwarfSteps;
  const Unit& unit = unit_for(*unit_die);

  std::vector<Place> places(1);
  auto scope = die_at(unit.functions);
  for (int depth = 0; scope && depth < kMaxScopeDepth; ++depth) {
    if (dwarf_tag(&*scope) == DW_TAG_inlined_subroutine &&
        !(is_called_from_its_heading(*scope) &&
          function_name_of(*scope) == places.back().function)) {
      const Place call = unit.has_lines ? call_site_of(*unit_die, *scope) : Place{};
      places.back() = {places.back().function, call.file, call.line};
      places.emplace_back();
    }
    if (dwarf_tag(&*scope) != DW_TAG_lexical_block)
      places.back().function = function_name_of(*scope);
    scope = child_holding(*scope, address);
  }
  const Place innermost = unit.has_lines ? line_at(*unit_die, address) : Place{};
  places.back() = {places.back().function, innermost.file, innermost.line};
  std::ranges::reverse(places);
  return places;
}

std::size_t SourceIndex::memory_bytes() const {
  const std::lock_guard lock{mutex_};
  return budget_.taken();
}

}  // namespace jvmbpf
