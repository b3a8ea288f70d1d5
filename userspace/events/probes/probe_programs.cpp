#include "userspace/events/probes/probe_programs.h"

#include <unistd.h>

namespace jvmbpf {

Result<ProbePrograms> load_probe_programs(const Session& session, EventId id, probe_config config,
                                          const std::vector<ProbeProgram>& wanted) {
  TRY_VALUE(object, open_programs<probe_bpf>(session.source));
  config.event = raw(id);
  config.own_pid = static_cast<__u32>(::getpid());
  config.command_pid = raw(session.target.command().value_or(Pid{}));
  config.cpus = static_cast<__u32>(libbpf_num_possible_cpus());
  object->rodata_probe->probe = config;
  for (bpf_map* map : {object->maps.scratches, object->maps.rule_caches, object->maps.hit_slots}) {
    bpf_map__set_max_entries(map, config.cpus + SPARE_SLOTS);
  }
  std::vector<bpf_program*> programs;
  for (const ProbeProgram program : wanted) programs.push_back(object->progs.*program);
  object.load_only(programs);
  TRY(object.load());
  return std::move(object);
}

Result<BpfPrograms<window_bpf>> load_window_programs(const Source& source) {
  TRY_VALUE(programs, open_programs<window_bpf>(source));
  TRY(programs.load());
  return std::move(programs);
}

}  // namespace jvmbpf
