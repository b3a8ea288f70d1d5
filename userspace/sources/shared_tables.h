#pragma once

#include <memory>
#include <span>

#include "bpf/sampler_abi.h"

namespace jvmbpf {

// The memory that the recorder writes, and that walks read: in the kernel, and on the host.
struct SharedTables {
  sampler_state& state;
  std::span<__u32> cells;
  std::span<unwind_rule> rules;
  std::span<code_mapping> mappings;
  std::span<process_entry> processes;
};

// The same for a source that has no kernel side. A page costs nothing until it is used.
class HostTables {
 public:
  SharedTables view() {
    return {state_,
            {cells_.get(), kCells},
            {rules_.get(), MAX_RULES},
            {mappings_.get(), MAX_MAPPINGS},
            {processes_.get(), MAX_PROCESS_ENTRIES}};
  }

 private:
  static constexpr std::size_t kCells = TABLE_PAGES * sizeof(table_page) / sizeof(__u32);

  sampler_state state_{};
  std::unique_ptr<__u32[]> cells_ = std::make_unique_for_overwrite<__u32[]>(kCells);
  std::unique_ptr<unwind_rule[]> rules_ = std::make_unique_for_overwrite<unwind_rule[]>(MAX_RULES);
  std::unique_ptr<code_mapping[]> mappings_ =
      std::make_unique_for_overwrite<code_mapping[]>(MAX_MAPPINGS);
  std::unique_ptr<process_entry[]> processes_ =
      std::make_unique_for_overwrite<process_entry[]>(MAX_PROCESS_ENTRIES);
};

}  // namespace jvmbpf
