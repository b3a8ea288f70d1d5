#include "userspace/events/java/agent_event.h"

#include <fmt/core.h>

#include <algorithm>

#include "bpf/agent_probe_abi.h"
#include "bpf/sampler_abi.h"
#include "skeletons/agent_probe_bpf.h"
#include "symbolizer/jit/java_names.h"
#include "userspace/events/java/tlab_points.h"
#include "userspace/events/jvms.h"
#include "userspace/runtimes/hotspot/agent/agent_request.h"

namespace jvmbpf {

static_assert(raw(channel::ProbeKind::kHeap) == PROBE_KIND_HEAP);
static_assert(sizeof(channel::ProbeCall) == sizeof(probe_call));

struct AgentProbe {
  BpfPrograms<agent_probe_bpf> programs;
  agent_probe_state& state;
  std::vector<std::pair<std::uint32_t, std::string>> events{};  // Each one's feature and name.
  std::string names{};
  bool found_agent = false;
};

Result<void> AgentEvent::open(EventId id, std::initializer_list<channel::ProbeKind> kinds) {
  probe_ = session_.find_shared<AgentProbe>();
  if (!probe_) {
    TRY_VALUE(programs, open_programs<agent_probe_bpf>(session_.source));
    if (!session_.id_of("alloc") && !session_.id_of("live")) {
      programs.load_only({programs->progs.on_agent_probe});
      bpf_map__set_max_entries(programs->maps.tlab_tallies, 1);
    }
    TRY(programs.load());
    TRY_VALUE(state, programs.mapped<agent_probe_state>(programs->maps.agent_probe_states));
    probe_ = session_.share(
        std::make_shared<AgentProbe>(AgentProbe{std::move(programs), state.front()}));
    in_agents_ = std::make_unique<JvmProbes>(session_, probe_->programs->progs.on_agent_probe,
                                             std::bind_front(&AgentEvent::locate_agent, this));
  }
  for (const channel::ProbeKind kind : kinds) probe_->state.event_after[raw(kind)] = raw(id) + 1;
  probe_->events.emplace_back(feature_, description_.name);
  probe_->names += (probe_->names.empty() ? "" : ", ") + description_.name;
  return {};
}

void AgentEvent::sample_tlabs(std::uint32_t interval) {
  probe_->state.tlab_interval = interval;
  at_tlabs_ = std::make_unique<JvmProbes>(session_, probe_->programs->progs.on_tlab_probe,
                                          [map = bpf_map__fd(probe_->programs->maps.tlab_probes)](
                                              ProcessImage& image, Batch& /*batch*/) {
                                            return tlab_points(*jvm_of(image), image.pid, map);
                                          });
}

std::optional<Result<JvmProbes::Points>> AgentEvent::locate_agent(ProcessImage& image,
                                                                  Batch& batch) const {
  const AgentLink* link = jvm_of(image)->agent_link();
  if (link != nullptr && link->failure() && jvm_of(image)->agent_request().wanted != 0) {
    return *link->failure();
  }
  const channel::Control* control = link != nullptr ? link->control() : nullptr;
  if (control == nullptr) return std::nullopt;
  probe_->found_agent = true;
  for (const auto& [feature, name] : probe_->events) {
    if ((control->wanted & ~control->granted & feature) == 0) continue;
    batch.notes.push_back(fmt::format(
        "JVM {} gives no samples of {}: it refused the agent; another profiler may be using that",
        raw(image.pid), name));
  }
  return JvmProbes::Points{VirtAddr{control->event_probe.load()}};
}

Result<void> AgentEvent::start(Batch& /*batch*/) {
  if (in_agents_) in_agents_->start();
  if (at_tlabs_) at_tlabs_->start();
  return {};
}

void AgentEvent::each_round(Batch& batch) {
  if (probe_->state.stopped != 0) return;
  if (in_agents_) in_agents_->each_round(probe_->names, batch);
  if (at_tlabs_) at_tlabs_->each_round(description_.name, batch);
}

void AgentEvent::take(ProcessImage& image, const RawSample& input, StagedSample sample,
                      Batch& batch) {
  auto call = input.payload_as<channel::ProbeCall>();
  if (!call || !jvm_of(image)) return;  // A child between fork and exec.
  call->text[sizeof(call->text) - 1] = '\0';
  drop_frames_below_java(sample);
  take_call(image, *call, std::move(sample), batch);
}

void AgentEvent::stop() { probe_->state.stopped = 1; }

void AgentEvent::finish(Nanos /*end*/, Batch& batch) {
  if (probe_->found_agent || (at_tlabs_ && at_tlabs_->found_any())) return;
  batch.notes.push_back(fmt::format(
      "{} is sampled only in JVMs that have the agent, and there was none", description_.name));
}

std::uint64_t AgentEvent::map_bytes() const {
  return in_agents_ ? probe_->programs.map_bytes() : 0;
}

std::string_view AgentEvent::name_of(const Site& site) const {
  return site.kind == Site::Kind::kNamed ? session_.frames[static_cast<FrameId>(site.value)].name
                                         : std::string_view{};
}

void AgentEvent::drop_frames_below_java(StagedSample& sample) const {
  const auto java = std::ranges::find_if(sample.sites, [&](const Site& site) {
    return site.kind == Site::Kind::kNamed &&
           is_java_frame(session_.frames[static_cast<FrameId>(site.value)].kind);
  });
  // A cut stack keeps all, since the frames that are missing may be the newest Java ones.
  if (java != sample.sites.end() && std::none_of(sample.sites.begin(), java, [&](const Site& site) {
        return name_of(site) == "[missing frames]";
      })) {
    sample.sites.erase(sample.sites.begin(), java);
  }
}

void AgentEvent::add_leaf(StagedSample& sample, std::string_view label) const {
  sample.sites.insert(
      sample.sites.begin(),
      Site::named(session_.frames.lease().intern({.name = label, .kind = FrameKind::kLabel})));
}

std::string class_name_of_signature(std::string_view signature) {
  static const std::map<std::string_view, std::string> kPrimitives{
      {"Z", "boolean"}, {"B", "byte"}, {"C", "char"},  {"S", "short"},
      {"I", "int"},     {"J", "long"}, {"F", "float"}, {"D", "double"}};
  const std::size_t dimensions = std::min(signature.find_first_not_of('['), signature.size());
  signature.remove_prefix(dimensions);
  if (signature.ends_with(';')) signature.remove_suffix(1);
  const auto primitive = kPrimitives.find(signature);
  std::string name = primitive != kPrimitives.end() ? primitive->second
                     : signature.starts_with('L')   ? java_class_name(signature.substr(1))
                                                    : "[unknown class]";
  for (std::size_t i = 0; i < dimensions; ++i) name += "[]";
  return name;
}

}  // namespace jvmbpf
