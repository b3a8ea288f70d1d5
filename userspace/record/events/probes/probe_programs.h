#pragma once

#include <initializer_list>
#include <string_view>

#include "bpf/probe_abi.h"
#include "userspace/record/events/collector.h"
#include "userspace/record/kernel/bpf_programs.h"

namespace jvmbpf {

// Loads the named programs of probe.bpf.c. Of `config`, the caller fills in the rates.
Result<BpfPrograms> load_probe_programs(Session& session, EventId id, probe_config config,
                                        std::initializer_list<std::string_view> programs);

// `on_begin` and `on_end`, which open and close a window in the process that hits them.
Result<BpfPrograms> load_window_programs(const Session& session);

}  // namespace jvmbpf
