#include "userspace/resolver/table_store.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "base/clock.h"
#include "base/thread_work.h"

namespace jvmbpf {
namespace {

constexpr std::uint32_t kMaxChunks = 1U << (31 - CHUNK_SHIFT);  // Code in the first 2 GB of a file.
// Compilers use a few hundred distinct rules in a chunk at most. Past this, one file could use up
// all the rule numbers at once.
constexpr std::size_t kMaxNewRulesPerChunk = 1024;

}  // namespace

TableStore::TableStore(SharedTables tables) : tables_(tables) {
  tables_.state.generation = 1;
  rule_number(unwind_rule{});  // Number 0 is CFA_UNSUPPORTED.
}

std::uint32_t TableStore::chunks_of(const MappedFile& file) {
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>(file.loaded_size / CHUNK_BYTES + 1, kMaxChunks));
}

std::uint32_t TableStore::directory_of(const MappedFile& file) const {
  return file.generation == tables_generation_ ? file.directory : std::uint32_t{DIRECTORY_MISSING};
}

std::uint32_t TableStore::rule_number(const unwind_rule& rule) {
  const auto [low, high] = std::bit_cast<std::array<std::uint64_t, 2>>(rule);
  const auto next = static_cast<std::uint32_t>(rule_numbers_.size());
  const auto [entry, added] = rule_numbers_.try_emplace({low, high}, next);
  if (added) tables_.rules[next] = rule;
  return entry->second;
}

// Each process's next sample brings a stack copy, and we publish it again.
void TableStore::withdraw_processes() {
  std::atomic_ref{tables_.state.generation}.fetch_add(1);
  const Nanos start = now();
  // Waits until the walks under way have ended. Kernels with nohz_full refuse; a walk takes µs.
  if (::syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) != 0) ::usleep(10'000);
  thread_work.time_waited += now() - start;
  next_mapping_ = next_process_ = 0;
}

void TableStore::discard_tables() {
  withdraw_processes();
  ++tables_generation_;
  next_cell_ = FIRST_DIRECTORY;
  rule_numbers_.clear();
  rule_number(unwind_rule{});
}

std::uint32_t TableStore::compile(MappedFile& file, std::uint32_t chunk) {
  if (file.use_table() == nullptr) return 0;
  if (directory_of(file) == DIRECTORY_MISSING) {
    for (const std::uint32_t other : file.table->chunks_needed_ahead()) {
      if (other != chunk && other < chunks_of(file)) store(file, other);
    }
  }
  return store(file, chunk);
}

std::uint32_t TableStore::store(MappedFile& file, std::uint32_t chunk) {
  const std::vector<UnwindRow> rows = file.table->compile_chunk(chunk);
  const std::uint32_t for_directory = directory_of(file) == DIRECTORY_MISSING ? chunks_of(file) : 0;
  if (next_cell_ + for_directory + 1 + rows.size() > tables_.cells.size() ||
      rule_numbers_.size() + kMaxNewRulesPerChunk > tables_.rules.size()) {
    discard_tables();
  }
  if (directory_of(file) == DIRECTORY_MISSING) {
    file.generation = tables_generation_;
    file.directory = std::exchange(next_cell_, next_cell_ + chunks_of(file));
    std::ranges::fill(tables_.cells.subspan(file.directory, chunks_of(file)), 0);
  }
  const std::uint32_t first = next_cell_;
  const std::size_t rule_limit = rule_numbers_.size() + kMaxNewRulesPerChunk;
  tables_.cells[next_cell_++] = static_cast<std::uint32_t>(rows.size());
  for (const UnwindRow& row : rows) {
    const std::uint32_t number = rule_numbers_.size() < rule_limit ? rule_number(row.rule) : 0;
    tables_.cells[next_cell_++] = row.offset << 16 | number;
  }
  std::atomic_ref{tables_.cells[file.directory + chunk]}.store(first, std::memory_order_release);
  return first;
}

stop_reason TableStore::find_rule(MappedFile& file, FileOffset offset, unwind_rule& rule) {
  if (raw(offset) / CHUNK_BYTES >= chunks_of(file)) return STOP_NO_TABLE;
  const auto chunk = static_cast<std::uint32_t>(raw(offset) / CHUNK_BYTES);
  const std::uint32_t directory = directory_of(file);
  std::uint32_t first = directory == DIRECTORY_MISSING ? 0 : tables_.cells[directory + chunk];
  if (first == 0) first = compile(file, chunk);
  if (first == 0) return STOP_NO_TABLE;
  const auto rows = tables_.cells.subspan(first + 1, tables_.cells[first]);
  const auto key = static_cast<std::uint32_t>(raw(offset) % CHUNK_BYTES) << 16 | 0xffff;
  rule = tables_.rules[*std::prev(std::ranges::upper_bound(rows, key)) & 0xffff];
  return STOP_NONE;
}

TableStore::NewProcess TableStore::allocate_process(std::size_t mappings) {
  if (next_mapping_ + mappings > tables_.mappings.size() ||
      next_process_ == tables_.processes.size()) {
    withdraw_processes();
  }
  process_entry& entry = tables_.processes[next_process_];
  entry = {.generation = tables_.state.generation,
           .first_mapping = next_mapping_,
           .mappings = static_cast<__u32>(mappings)};
  next_mapping_ += entry.mappings;
  return {next_process_++, entry, tables_.mappings.subspan(entry.first_mapping, mappings)};
}

}  // namespace jvmbpf
