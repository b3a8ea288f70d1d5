#include "symbolizer/elf/function_finder.h"

#include "symbolizer/elf/cfi_section.h"
#include "symbolizer/elf/debug_files.h"
#include "symbolizer/elf/indirect_functions.h"
#include "symbolizer/elf/plt.h"

namespace jvmbpf {

FunctionFinder::FunctionFinder(const ElfFile& file, const ElfFile* debug_file)
    : file_(file), go_(GoTable::find(file)) {
  const auto add = [this](const ElfFile* source, std::string_view section) {
    auto table = source != nullptr ? SymbolTable::load(*source, section) : std::nullopt;
    if (table) tables_.push_back(std::move(*table));
    return table.has_value();
  };
  if (!add(debug_file, ".symtab") && !add(&file, ".symtab")) {
    debug_data_ = unpack_debug_data(file);
    if (debug_data_) add(&*debug_data_, ".symtab");
  }
  add(&file, ".dynsym");
}

ElfAddr FunctionFinder::start_of(ElfAddr address) {
  if (const auto entry = plt_entry_at(file_, address)) return *entry;
  if (const auto function = go_ ? go_->function_at(address) : std::nullopt) return function->start;
  for (const SymbolTable& table : tables_) {
    if (const auto start = table.start_of(address)) return *start;
  }
  if (!bounds_) bounds_ = CfiSection::eh_frame(file_).index_functions();
  if (const RangeIndex::Range* function = bounds_->find(address)) {
    // A signal trampoline's table starts a byte before its symbol, which has no size.
    const ElfAddr second_byte{raw(bounds_->start_of(*function)) + 1};
    const bool is_trampoline =
        !tables_.empty() && tables_.front().unsized_below(second_byte) == second_byte;
    return is_trampoline ? second_byte : bounds_->start_of(*function);
  }
  // A symbol with no size reaches to the next function. Only a full table lists every function.
  const bool is_full_table = tables_.size() > 1 || file_.section(".dynsym") == nullptr;
  const auto start =
      !tables_.empty() && is_full_table ? tables_.front().unsized_below(address) : std::nullopt;
  const auto before = bounds_->nearest(address);
  return start && (before.empty() || bounds_->start_of(before.front()) <= *start) ? *start
                                                                                  : address;
}

std::string FunctionFinder::symbol_starting_at(ElfAddr start) const {
  std::string best;
  for (const SymbolTable& table : tables_) {
    if (table.start_of(start) != start && table.unsized_below(start) != start) continue;
    std::string name = table.name_of(start);
    if (is_better_alias(name, best)) best = std::move(name);
  }
  return best;
}

DemangledName FunctionFinder::name_of(ElfAddr start) {
  if (plt_entry_at(file_, start)) {
    const auto target = plt_target(file_, start);
    if (!target) return {};
    DemangledName name =
        demangle(target->symbol.empty() ? symbol_starting_at(target->resolver) : target->symbol);
    return {name.name.empty() ? "" : name.name + "@plt", {}};
  }
  // Before the symbols, so that a Go program has the same names whether or not it is stripped.
  if (auto function = go_ ? go_->function_at(start) : std::nullopt) {
    return {std::move(function->name), {}};
  }
  if (const std::string symbol = symbol_starting_at(start); !symbol.empty())
    return demangle(symbol);
  if (!variants_) variants_ = name_variants_of_indirect_functions(file_);
  const auto variant = variants_->find(start);
  return variant != variants_->end() ? demangle(variant->second) : DemangledName{};
}

std::size_t FunctionFinder::memory_bytes() const {
  std::size_t bytes = bounds_ ? bounds_->memory_bytes() : 0;
  for (const SymbolTable& table : tables_) bytes += table.memory_bytes();
  if (debug_data_) bytes += static_cast<std::size_t>(::lseek(debug_data_->fd().get(), 0, SEEK_END));
  return bytes;
}

}  // namespace jvmbpf
