#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <utility>

#include "userspace/sources/shared_tables.h"
#include "userspace/tracker/mapped_files.h"

namespace jvmbpf {

// Keeps the unwind tables in the memory shared with the kernel side, where the host's walks read
// them too. Space is handed out in order, and when it runs out everything starts again.
class TableStore {
 public:
  explicit TableStore(SharedTables tables);

  // Compiles the chunk if this is its first use.
  stop_reason find_rule(MappedFile& file, FileOffset offset, unwind_rule& rule);

  // For code_mapping::directory.
  [[nodiscard]] std::uint32_t directory_of(const MappedFile& file) const;
  static std::uint32_t chunks_of(const MappedFile& file);

  struct NewProcess {
    std::uint32_t index;
    process_entry& entry;  // It has its generation, and tells where its mappings are.
    std::span<code_mapping> mappings;
  };
  NewProcess allocate_process(std::size_t mappings);
  // Of the entries that are in force.
  [[nodiscard]] std::uint64_t generation() const { return tables_.state.generation; }

 private:
  std::uint32_t compile(MappedFile& file, std::uint32_t chunk);
  std::uint32_t store(MappedFile& file, std::uint32_t chunk);
  std::uint32_t rule_number(const unwind_rule& rule);
  void withdraw_processes();
  void discard_tables();

  SharedTables tables_;
  std::uint64_t tables_generation_ = 1;
  std::uint32_t next_cell_ = FIRST_DIRECTORY;
  std::uint32_t next_mapping_ = 0;
  std::uint32_t next_process_ = 0;
  absl::flat_hash_map<std::pair<std::uint64_t, std::uint64_t>, std::uint32_t> rule_numbers_;
};

}  // namespace jvmbpf
