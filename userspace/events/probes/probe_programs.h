#pragma once

#include <vector>

#include "bpf/probe_abi.h"
#include "bpf/sampler_abi.h"
#include "skeletons/probe_bpf.h"
#include "skeletons/window_bpf.h"
#include "userspace/events/event_source.h"

namespace jvmbpf {

using ProbePrograms = BpfPrograms<probe_bpf>;
using ProbeProgramSet = decltype(probe_bpf::progs);
using ProbeProgram = bpf_program* ProbeProgramSet::*;

// Loads those programs of probe.bpf.c. Of `config`, the caller fills in the rates.
Result<ProbePrograms> load_probe_programs(const Session& session, EventId id, probe_config config,
                                          const std::vector<ProbeProgram>& wanted);

// `on_begin` and `on_end`, which open and close a window in the process that hits them.
Result<BpfPrograms<window_bpf>> load_window_programs(const Source& source);

}  // namespace jvmbpf
