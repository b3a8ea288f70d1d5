#include "symbolizer/hotspot/vm_structs.h"

#include <algorithm>
#include <cerrno>
#include <functional>
#include <string>

#include "jvm-agent/jdk_changes.h"
#include "symbolizer/elf/elf_file.h"
#include "symbolizer/hotspot/page_cache.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxVmTableEntries = 8192;  // The longest real table has about 1,400.
constexpr std::size_t kMaxVmNameLength = 200;
constexpr std::uint64_t kMaxVmTypeSize = 1 << 20;
constexpr std::uint32_t kMaxJavaThreads = 1 << 17;

Error jvm_too_young() { return Error{"the JVM is still starting", EAGAIN}; }

Error jvm_lacks(std::string_view name) {
  return Error{"this JVM does not publish " + std::string{name}, ENOTSUP};
}

std::optional<std::string> vm_name_at(const Memory& memory, std::uint64_t pointer) {
  return memory.c_string(memory.get<std::uint64_t>(pointer).value_or(0), kMaxVmNameLength);
}

// One of the gHotSpotVM* arrays, whose own layout libjvm exports as variables.
struct ExportedTable {
  // `kind` is "Struct", "Type" or "IntConstant". The first column holds the entry's name.
  static Result<ExportedTable> find(const VmStructs& vm, const Memory& memory,
                                    const std::string& kind,
                                    std::initializer_list<std::string_view> columns) {
    const std::string prefix = "gHotSpotVM" + kind;
    std::vector<std::string> names{prefix + "s", prefix + "EntryArrayStride"};
    for (const std::string_view column : columns) {
      names.push_back(prefix + "Entry" + std::string{column} + "Offset");
    }
    std::vector<std::uint64_t> values;
    for (const auto address :
         vm.symbols(std::vector<std::string_view>(names.begin(), names.end()))) {
      if (!address) return jvm_lacks(names[values.size()]);
      values.push_back(memory.get<std::uint64_t>(*address).value_or(0));
    }
    ExportedTable table{values[0], values[1], {values.begin() + 2, values.end()}};
    // Some builds fill these in from static constructors.
    if (table.stride == 0 || table.columns.back() == 0) return jvm_too_young();
    return table;
  }

  // A name that cannot be read is one that the dynamic linker has yet to relocate.
  Result<void> for_each(const Memory& memory,
                        const std::function<void(std::string&, std::uint64_t)>& visit) const {
    for (std::size_t i = 0; i < kMaxVmTableEntries; ++i) {
      const std::uint64_t entry = first + i * stride;
      if (i > 0 && memory.get<std::uint64_t>(entry + columns[0]) == 0) return {};
      auto name = vm_name_at(memory, entry + columns[0]);
      if (!name) return jvm_too_young();
      visit(*name, entry);
    }
    return Error{"a table of this JVM's layout has no end", ENOTSUP};
  }

  std::uint64_t first;
  std::uint64_t stride;
  std::vector<std::uint64_t> columns;
};

}  // namespace

void VmStructs::Table::add(std::string_view name, std::uint64_t value) {
  entries_.emplace_back(std::hash<std::string_view>{}(name), value);
}

void VmStructs::Table::sort() {
  std::sort(entries_.begin(), entries_.end());
  entries_.shrink_to_fit();
}

std::optional<std::uint64_t> VmStructs::Table::find(Names names) const {
  for (const std::string_view name : names) {
    const decltype(entries_)::value_type least{std::hash<std::string_view>{}(name), 0};
    const auto entry = std::lower_bound(entries_.begin(), entries_.end(), least);
    if (entry != entries_.end() && entry->first == least.first) return entry->second;
  }
  return std::nullopt;
}

Result<VmStructs> VmStructs::read(const Memory& memory, const ElfFile& libjvm,
                                  std::uint64_t load_bias) {
  // The tables are final only once the JVM has started, and it takes the tables to see that.
  VmStructs early{libjvm, load_bias};
  TRY(early.read_members(PageCache{memory}));
  TRY(early.check_started(memory));

  const PageCache pages{memory};
  VmStructs vm{libjvm, load_bias};
  TRY(vm.read_members(pages));
  TRY(vm.read_types_and_constants(pages));
  vm.read_flags(pages);
  return vm;
}

Result<void> VmStructs::read_members(const Memory& memory) {
  TRY_VALUE(table, ExportedTable::find(*this, memory, "Struct",
                                       {"TypeName", "FieldName", "IsStatic", "Offset", "Address"}));
  TRY(table.for_each(memory, [&](std::string& name, std::uint64_t entry) {
    name.append("::").append(vm_name_at(memory, entry + table.columns[1]).value_or(""));
    const bool is_static = memory.get<std::int32_t>(entry + table.columns[2]) != 0;
    const auto value = memory.get<std::uint64_t>(entry + table.columns[is_static ? 4 : 3]);
    if (!value) return;
    if (is_static) {
      statics_.add(name, *value);
    } else if (*value < kMaxVmTypeSize) {
      offsets_.add(name, *value);
    }
  }));
  offsets_.sort();
  statics_.sort();
  return {};
}

Result<void> VmStructs::read_types_and_constants(const Memory& memory) {
  TRY_VALUE(types, ExportedTable::find(*this, memory, "Type", {"TypeName", "Size"}));
  TRY(types.for_each(memory, [&](const std::string& name, std::uint64_t entry) {
    const auto size = memory.get<std::uint64_t>(entry + types.columns[1]);
    if (size && *size < kMaxVmTypeSize) sizes_.add(name, *size);
  }));
  TRY_VALUE(numbers, ExportedTable::find(*this, memory, "IntConstant", {"Name", "Value"}));
  TRY(numbers.for_each(memory, [&](const std::string& name, std::uint64_t entry) {
    const auto value = memory.get<std::uint32_t>(entry + numbers.columns[1]);
    if (value) constants_.add(name, *value);
  }));
  sizes_.sort();
  constants_.sort();
  return {};
}

// The main thread gets its java.lang.Thread right after the interpreter and stubs are generated.
Result<void> VmStructs::check_started(const Memory& memory) const {
  constexpr std::string_view kThreadCount = "Threads::_number_of_threads";
  constexpr std::string_view kThreadObject = "JavaThread::_threadObj";
  const auto object = offset({kThreadObject});
  if (!object) return jvm_lacks(kThreadObject);
  if (!static_address({kThreadCount})) return jvm_lacks(kThreadCount);
  if (static_value<std::int32_t>(memory, {kThreadCount}) > 1) return {};
  const auto threads = java_threads(memory);
  if (threads.empty() || memory.get<std::uint64_t>(threads[0] + *object).value_or(0) == 0) {
    return jvm_too_young();
  }
  return {};
}

void VmStructs::read_flags(const Memory& memory) {
  const auto first = static_value<std::uint64_t>(memory, jdk::kFlags);
  const auto count = static_value<std::uint64_t>(memory, jdk::kFlagCount);
  const auto stride = size_of({"JVMFlag", "Flag"});
  const auto name_offset = offset(jdk::kFlagName);
  const auto value_offset = offset(jdk::kFlagValue);
  if (!first || !count || !stride || !name_offset || !value_offset) return;
  for (std::uint64_t i = 0; i < std::min<std::uint64_t>(*count, kMaxVmTableEntries); ++i) {
    const std::uint64_t entry = *first + i * *stride;
    const auto name = vm_name_at(memory, entry + *name_offset);
    const auto address = memory.get<std::uint64_t>(entry + *value_offset);
    if (name && address) flags_.add(*name, *address);
  }
  flags_.sort();
}

std::optional<std::uint32_t> VmStructs::offset(Names members) const {
  return offsets_.find(members);
}

std::optional<std::uint32_t> VmStructs::size_of(Names types) const { return sizes_.find(types); }

std::optional<std::uint64_t> VmStructs::static_address(Names members) const {
  return statics_.find(members);
}

std::optional<std::int32_t> VmStructs::constant(Names names) const {
  return constants_.find(names);
}

std::optional<std::uint64_t> VmStructs::flag_address(std::string_view name) const {
  return flags_.find({name});
}

std::optional<std::uint64_t> VmStructs::symbol(std::string_view name) const {
  return symbols({&name, 1}).front();
}

std::vector<std::optional<std::uint64_t>> VmStructs::symbols(
    std::span<const std::string_view> names) const {
  std::vector<std::optional<std::uint64_t>> addresses;
  for (const auto address : libjvm_->find_symbols(names)) {
    addresses.push_back(address ? std::optional{raw(*address) + load_bias_} : std::nullopt);
  }
  return addresses;
}

AddressRange VmStructs::image() const {
  AddressRange range{load_bias_, load_bias_};
  for (const Elf64_Phdr& segment : libjvm_->segments()) {
    if (segment.p_type == PT_LOAD) range.end = load_bias_ + segment.p_vaddr + segment.p_memsz;
  }
  return range;
}

// Not always the last segment: patchelf adds one after it.
AddressRange VmStructs::zeroed_variables() const {
  for (const Elf64_Phdr& segment : libjvm_->segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0 ||
        segment.p_memsz <= segment.p_filesz + PageCache::kPageSize) {
      continue;
    }
    const std::uint64_t start = load_bias_ + segment.p_vaddr;
    return {(start + segment.p_filesz) & ~std::uint64_t{7}, start + segment.p_memsz};
  }
  return {};
}

std::vector<std::uint64_t> VmStructs::java_threads(const Memory& memory) const {
  std::vector<std::uint64_t> threads;
  visit_java_threads(memory, [&](std::uint64_t thread) {
    threads.push_back(thread);
    return true;
  });
  std::reverse(threads.begin(), threads.end());
  return threads;
}

void VmStructs::visit_java_threads(const Memory& memory,
                                   const std::function<bool(std::uint64_t)>& visit) const {
  const auto list = static_value<std::uint64_t>(memory, {"ThreadsSMRSupport::_java_thread_list"});
  const auto length = offset({"ThreadsList::_length"});
  const auto array = offset({"ThreadsList::_threads"});
  if (list && length && array) {
    const auto count = memory.get<std::uint32_t>(*list + *length).value_or(0);
    if (count > kMaxJavaThreads) return;
    std::vector<std::uint64_t> threads(count);
    const VirtAddr data{memory.get<std::uint64_t>(*list + *array).value_or(0)};
    if (!memory.read(data, threads.data(), count * sizeof(std::uint64_t))) return;
    while (!threads.empty() && visit(threads.back())) threads.pop_back();
    return;
  }
  // Older JDKs link their threads. The count bounds a list that loops.
  const auto next = offset({"JavaThread::_next"});
  const auto count = static_value<std::uint32_t>(memory, {"Threads::_number_of_threads"});
  if (!next || !count || *count > kMaxJavaThreads) return;
  auto thread = static_value<std::uint64_t>(memory, {"Threads::_thread_list"}).value_or(0);
  for (std::uint32_t i = 0; i < *count && thread != 0 && visit(thread); ++i) {
    thread = memory.get<std::uint64_t>(thread + *next).value_or(0);
  }
}

}  // namespace jvmbpf
