// `java:pkg.Class.method`: has each JVM's agent put probes in, and takes the calls that they
// report.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/units.h"
#include "base/usage_error.h"
#include "jvm-agent/jdk_changes.h"
#include "userspace/events/java/agent_event.h"
#include "userspace/events/jvms.h"
#include "userspace/events/methods/probed_jvm.h"
#include "userspace/profile/model.h"
#include "userspace/runtimes/hotspot/examination.h"

namespace jvmbpf {
namespace {

bool is_method_event(const EventRequest& request) {
  return request.name.starts_with(kMethodEventPrefix);
}

Event describe_method_event(const std::string& name) {
  return {name, "ns", 0, Quantity::kCallTime, Timing::kInterval};
}

class LaterMethodEvent final : public EventSource {
 public:
  explicit LaterMethodEvent(std::string name) : name_(std::move(name)) {}
  [[nodiscard]] Event describe() const override { return describe_method_event(name_); }

 private:
  std::string name_;
};

// The first of these events, which also makes the samples of the others.
class MethodEvent final : public AgentEvent {
 public:
  MethodEvent(Session& session, const std::string& name)
      : AgentEvent(session, describe_method_event(name), channel::kMethods) {
    const std::vector<EventRequest>& events = session.options.events;
    for (std::size_t id = 0; id < events.size(); ++id) {
      if (!is_method_event(events[id])) continue;
      requests_.push_back(events[id]);
      ids_.push_back(static_cast<EventId>(id));
    }
  }

  void each_round(Batch& batch) override {
    AgentEvent::each_round(batch);  // First, so that no call is reported before we listen.
    if (stopped_) return;
    auto ended = std::exchange(jvms_, {});
    session_.processes.for_each([&](ProcessImage& image) {
      if (!jvm_of(image)) return;
      const std::uint64_t key = image.sampled->key;
      jvms_.insert(ended.extract(key));
      jvms_.try_emplace(key, image.pid, requests_, session_)
          .first->second.follow(jvm_of(image)->agent_link(), batch);
    });
    for (auto& entry : ended) retire(entry.second, batch);
  }

  void each_chunk(Nanos /*time*/, Batch& batch) override {
    std::vector<MethodTimes> all = of_ended_jvms_;
    for (auto& entry : jvms_) {
      entry.second.read_counts(batch);
      const auto methods = entry.second.methods();
      if (session_.options.on_method_times) all.insert(all.end(), methods.begin(), methods.end());
    }
    if (session_.options.on_method_times) session_.options.on_method_times(all);
  }

  void stop() override {
    stopped_ = true;
    for (auto& entry : jvms_) entry.second.stop_counting();
    AgentEvent::stop();
  }

  void finish(Nanos end, Batch& batch) override {
    for (auto& entry : std::exchange(jvms_, {})) retire(entry.second, batch);
    AgentEvent::finish(end, batch);
  }

 private:
  void retire(ProbedJvm& jvm, Batch& batch) {
    jvm.finish(batch);
    if (!session_.options.on_method_times) return;
    of_ended_jvms_.insert(of_ended_jvms_.end(), jvm.methods().begin(), jvm.methods().end());
  }

  void take_call(ProcessImage& image, const channel::ProbeCall& call, StagedSample sample,
                 Batch& batch) override {
    method_table::ReportedCall reported{};
    std::memcpy(&reported, call.text, sizeof(reported));
    const auto jvm = jvms_.find(image.sampled->key);
    const MethodTimes* method = jvm != jvms_.end() ? jvm->second.method_in(reported.slot) : nullptr;
    if (method == nullptr) {
      ++batch.lost["call of an unknown method"];
      return;
    }
    const auto duration = static_cast<Nanos>(std::min(call.value, method_table::kLongestCall));
    // The JVM's own reading is the exact one. Ours comes after the way through the kernel.
    const Nanos end = std::clamp(jvm->second.on_our_clock(reported.start) + duration,
                                 sample.time - 60 * kSecond, sample.time);
    sample.time = end - duration;
    sample.duration = duration;
    sample.weight = static_cast<std::uint64_t>(duration);
    const auto own_frame = std::ranges::find_if(sample.sites, [&](const Site& site) {
      return !name_of(site).starts_with("java.lang.JvmbpfProbe");
    });
    sample.sites.erase(sample.sites.begin(), own_frame);
    add_span(*method, reported.thrown != 0, sample, batch);
    for (std::size_t i = 0; i < requests_.size(); ++i) {
      if ((method->patterns >> i & 1) == 0 || duration < requests_[i].min.value_or(0)) continue;
      batch.samples.emplace_back(sample).event = ids_[i];
    }
  }

  void add_span(const MethodTimes& method, bool thrown, const StagedSample& sample,
                Batch& batch) const {
    Span span{
        .kind = kSpanCall, .name = method.name, .start = sample.time, .duration = sample.duration};
    if (thrown) span.details["exit"] = "exception";
    if (method.compilations_seen && !method.compiled) span.details["compiled"] = "not yet";
    // If the virtual thread is not known, its carrier can't stand for it: that has run others.
    const bool is_on_carrier =
        sample.virtual_id == 0 && std::ranges::any_of(sample.sites, [&](const Site& site) {
          return name_of(site).starts_with("jdk.internal.vm.Continuation.enter");
        });
    batch.spans.push_back(
        {std::move(span), sample.thread->process, is_on_carrier ? nullptr : sample.thread});
  }

  std::vector<EventRequest> requests_;
  std::vector<EventId> ids_;
  std::map<std::uint64_t, ProbedJvm> jvms_;  // By SampledProcess::key.
  std::vector<MethodTimes> of_ended_jvms_;
  bool stopped_ = false;
};

Result<void> check_method_request(const EventRequest& request) {
  const std::string pattern = request.name.substr(kMethodEventPrefix.size());
  const auto wrong = [&](const std::string& why) {
    return usage_error("'" + pattern + "' " + why);
  };
  if (request.every) return usage_error("-e java: takes no every=").with_hint("use min=TIME");
  if (pattern.find('<') != std::string::npos)
    return wrong("is a constructor or an initialiser, which can't take a probe");
  if (pattern.find('.') == std::string::npos || pattern.ends_with('.') ||
      pattern.find_first_of("/(:#,") != std::string::npos) {
    return wrong("is not a method's name").with_hint("write pkg.Class.method, without parameters");
  }
  return {};
}

// Before anything is loaded into them.
Result<void> check_named_jvms(const Session& session) {
  if (session.options.allow_deopt) return {};
  for (const Pid pid : session.target.named_processes()) {
    const auto jvm = examine_jvm(pid);
    const int release = jvm && *jvm ? (*jvm)->facts.release : 0;
    if (release != 0 && release < jdk::kRetransformKeepsCode) return would_deoptimise(pid);
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<EventSource>> make_method_event(const EventRequest& request, EventId id,
                                                       Session& session) {
  TRY(check_method_request(request));
  if (std::ranges::find_if(session.options.events, is_method_event)->name != request.name) {
    return {std::make_unique<LaterMethodEvent>(request.name)};
  }
  TRY(check_named_jvms(session));
  auto event = std::make_unique<MethodEvent>(session, request.name);
  TRY(event->open(id, {channel::ProbeKind::kMethod}));
  return {std::move(event)};
}

void ask_for_methods(const EventRequest& /*request*/, const JvmFacts& /*jvm*/,
                     AgentRequest& agent) {
  agent.wanted |= channel::kMethods;
}

}  // namespace jvmbpf
