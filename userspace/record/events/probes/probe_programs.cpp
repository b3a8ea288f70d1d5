#include "userspace/record/events/probes/probe_programs.h"

#include <bpf/libbpf.h>

#include <algorithm>

#include "base/embedded.h"
#include "userspace/record/target/target.h"

namespace jvmbpf {

EMBEDDED_FILE(probe_object)
EMBEDDED_FILE(window_object)

Result<BpfPrograms> load_probe_programs(Session& session, EventId id, probe_config config,
                                        std::initializer_list<std::string_view> programs) {
  TRY_VALUE(object, session.sampler.open_programs(probe_object()));
  config.event = raw(id);
  config.own_pid = static_cast<__u32>(::getpid());
  config.command_pid = raw(session.target.command().value_or(Pid{}));
  config.cpus = static_cast<__u32>(libbpf_num_possible_cpus());
  object.set_constants(".rodata.probe", config);
  for (const char* map : {"scratches", "rule_caches", "hit_slots"}) {
    bpf_map__set_max_entries(object.map(map), config.cpus + SPARE_SLOTS);
  }
  for (const char* name : {"on_overflow", "on_tracepoint", "on_kprobe", "on_uprobe",
                           "on_safepoint_tick", "on_arrival"}) {
    object.load_only_if(name, std::ranges::find(programs, name) != programs.end());
  }
  TRY(object.load());
  return std::move(object);
}

Result<BpfPrograms> load_window_programs(const Session& session) {
  TRY_VALUE(programs, session.sampler.open_programs(window_object()));
  TRY(programs.load());
  return std::move(programs);
}

}  // namespace jvmbpf
