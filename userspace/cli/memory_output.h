#pragma once

#include <optional>
#include <span>
#include <string>

#include "userspace/ledger/ledger.h"
#include "userspace/system/memory_limit.h"

namespace jvmbpf {

struct ProcessLedger {
  Pid pid{};
  std::string name;
  Ledger last;
  std::optional<Ledger> first{};  // With -d.
  std::optional<CgroupMemory> cgroup{};
  std::optional<double> seconds_to_limit{};
  bool has_ended = false;
};

std::string memory_text(std::span<const ProcessLedger> processes);
std::string memory_json(std::span<const ProcessLedger> processes);

}  // namespace jvmbpf
