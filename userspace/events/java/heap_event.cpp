// `alloc` and `live`, which share their samples.

#include <fmt/core.h>

#include <cstring>
#include <set>
#include <thread>

#include "symbolizer/hotspot/memory/holder_search.h"
#include "symbolizer/hotspot/name_layout.h"
#include "symbolizer/hotspot/vm_bytes.h"
#include "userspace/batch/held_files.h"
#include "userspace/events/allocation_request.h"
#include "userspace/events/java/agent_event.h"
#include "userspace/events/java/holder_labels.h"
#include "userspace/events/jvms.h"
#include "userspace/profile/holder_path.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

// One JVM's sampled objects that are not known to have been collected.
struct FollowedObjects {
  Pid pid{};
  std::weak_ptr<SampledProcess> process;
  std::map<std::uint64_t, StagedSample> samples;  // By the agent's number.
  std::map<std::uint64_t, std::uint64_t> places;  // Likewise. Each is a ProbeCall::duration.
  std::uint32_t horizon = 0;                      // As in the last kSurvivors record.
  std::vector<std::uint32_t> survivors;           // Likewise, in order.
  bool was_judged = false;  // Whether its collector allows a search for holders.

  void take_survivors(AgentLink& agent) {
    const auto records = agent.take_records(channel::RecordType::kSurvivors);
    if (records.empty() || records.back().size() < sizeof(horizon)) return;
    const std::string& record = records.back();
    survivors.resize(record.size() / sizeof(horizon));
    std::memcpy(survivors.data(), record.data(), survivors.size() * sizeof(horizon));
    horizon = survivors.front();
    survivors.erase(survivors.begin());
    std::erase_if(samples,
                  [&](const auto& each) { return each.first < horizon && !survived(each.first); });
    std::erase_if(places, [&](const auto& each) { return !samples.contains(each.first); });
  }
  [[nodiscard]] bool survived(std::uint64_t number) const {
    return std::binary_search(survivors.begin(), survivors.end(), number);
  }
};

// Empty if the JVM can give `live`.
std::string_view why_not_live(const JvmFacts& jvm) {
  if (jvm.release == 8) return "live needs JDK 11 or later, so JDK 8 gives no samples of it";
  if (jvm.keeps_weakly_held_objects) {
    return "generational ZGC gives no samples of live, since following an object there would keep "
           "it from being collected";
  }
  return {};
}

Event describe_heap_event(const std::string& name) {
  if (name == "live")
    return {name, "bytes", 0, Quantity::kLiveHeap, Timing::kSnapshot, LeafKind::kClass};
  return {name, "bytes", 0, Quantity::kAllocatedHeap, Timing::kInstant, LeafKind::kClass};
}

class HeapEvent final : public AgentEvent {
 public:
  HeapEvent(Session& session, const std::string& name)
      : AgentEvent(session, describe_heap_event(name), channel::kHeapSamples),
        request_(AllocationRequest::of_heap(session.options.events)),
        finds_holders_(std::ranges::any_of(session.options.events, &EventRequest::finds_holders)) {
    for (const EventRequest& each : session.options.events)
      longest_pause_ = std::max(longest_pause_, each.longest_pause);
  }

  Result<void> start(Batch& batch) override {
    if (request_.allocated) sample_tlabs(request_.interval);
    return AgentEvent::start(batch);
  }

  void each_round(Batch& batch) override {
    AgentEvent::each_round(batch);
    if (!request_.leaks) return;
    session_.processes.for_each([&](ProcessImage& image) {
      Jvm* jvm = jvm_of(image);
      if (jvm == nullptr) return;
      if (const std::string_view why = why_not_live(jvm->facts()); !why.empty()) {
        if (refusals_.insert(why).second) batch.notes.emplace_back(why);
        return;
      }
      if (jvm->agent_link() == nullptr) return;
      FollowedObjects& objects = followed_[image.sampled->key];
      objects.process = image.sampled;
      if (finds_holders_ && !longest_pause_ && jvm->vm() != nullptr &&
          !std::exchange(objects.was_judged, true) &&
          needs_pause_for_holders(*jvm->vm(), jvm->memory()) &&
          refusals_.insert(kHoldersNeedPause).second)
        session_.warn(kHoldersNeedPause);
      objects.take_survivors(*jvm->agent_link());
    });
  }

  void end_file(Batch& batch) override {
    if (finds_holders_)
      batch.notes.emplace_back(
          "holders are searched for only at the end of a recording, so only its last file has "
          "them");
    add_survivors(batch);
    // The others may outlive a later collection, so their frames must stay too.
    for (const auto& [key, objects] : followed_) {
      for (const auto& [number, sample] : objects.samples) {
        for (const Site& site : sample.sites) static_cast<void>(name_of(site));
      }
    }
    std::erase_if(followed_, [](const auto& entry) { return entry.second.process.expired(); });
    const auto earlier = std::exchange(files_, {});
    for (const auto& [key, objects] : followed_) {
      for (const auto& [number, sample] : objects.samples) files_.add(sample);
    }
  }

  void finish(Nanos end, Batch& batch) override {
    await_last_survivors();
    if (finds_holders_) {
      for (auto& entry : followed_) label_holders(entry.second, batch);
    }
    AgentEvent::finish(end, batch);
    add_survivors(batch);
  }

 private:
  // A collection may have just ended, as the manual advises. The agent's present round may have
  // missed it, the next notices it, and the third tells.
  void await_last_survivors() {
    constexpr std::uint32_t kRounds = 3;
    std::map<std::uint64_t, std::uint32_t> first_rounds;
    const Nanos deadline = now() + 2 * kSecond;
    for (bool waits = true; waits && now() < deadline;) {
      waits = false;
      for (auto& [key, objects] : followed_) {
        const auto process = objects.process.lock();
        AgentLink* agent = process ? jvm_of(*process)->agent_link() : nullptr;
        if (objects.samples.empty() || agent == nullptr || agent->control() == nullptr) continue;
        const std::uint32_t round = agent->control()->rounds;
        agent->poll();
        objects.take_survivors(*agent);
        waits |= round - first_rounds.try_emplace(key, round).first->second < kRounds &&
                 !is_ending(objects.pid);
      }
      if (waits) std::this_thread::sleep_for(std::chrono::milliseconds{10});
    }
  }

  void take_call(ProcessImage& image, const channel::ProbeCall& call, StagedSample sample,
                 Batch& batch) override {
    const Jvm& jvm = *jvm_of(image);
    const bool is_tlab = jvm.facts().release == 8;
    add_leaf(sample, is_tlab ? class_name_of_class(name_of_klass(jvm, call.id))
                             : class_name_of_signature(call.text));
    if (request_.leaks && why_not_live(jvm.facts()).empty()) follow(image, call, sample, batch);
    if (!request_.allocated) return;
    sample.event = *request_.allocated;
    batch.samples.push_back(std::move(sample));
  }

  // Of a Klass* in JDK 8. Empty if it can't be read any more.
  static std::string name_of_klass(const Jvm& jvm, std::uint64_t klass) {
    if (jvm.vm() == nullptr) return {};
    const auto layout = NameLayout::read(*jvm.vm(), jvm.memory());
    if (!layout) return {};
    return layout->symbol(jvm.memory(), pointer_at(jvm.memory(), klass + layout->klass_name))
        .value_or("");
  }

  void follow(const ProcessImage& image, const channel::ProbeCall& call, StagedSample sample,
              Batch& batch) {
    const std::uint64_t number = call.id;
    FollowedObjects& objects = followed_[image.sampled->key];
    objects.pid = image.pid;
    objects.process = image.sampled;
    // The agent may be one list of survivors ahead.
    if (number == 0 || objects.samples.size() >= 2 * channel::kMaxFollowedObjects) {
      ++batch.lost["too many objects for live"];
      return;
    }
    files_.add(sample);
    sample.event = request_.leaks.value_or(sample.event);
    if (finds_holders_) {
      add_labels(sample, {{kLabelHolder, kUnknownHolder}});
      objects.places[number] = call.duration;
    }
    objects.samples.insert_or_assign(number, std::move(sample));
  }

  void label_holders(FollowedObjects& objects, Batch& batch) const {
    // A place that a later object has taken was given up by a dead one.
    std::map<std::uint64_t, std::uint64_t> by_place;
    for (const auto& [number, place] : objects.places) by_place[place] = number;
    std::vector<PlacedSample> placed;
    for (const auto& [place, number] : by_place) {
      if (objects.survived(number)) placed.push_back({place, &objects.samples.at(number)});
    }
    if (!placed.empty())
      batch.notes.push_back(find_and_label_holders(objects.pid, objects.process.lock().get(),
                                                   placed, longest_pause_));
  }

  void add_survivors(Batch& batch) const {
    for (const auto& [key, objects] : followed_) {
      for (const auto& [number, sample] : objects.samples) {
        if (objects.survived(number)) batch.samples.push_back(sample);
      }
      if (objects.samples.empty() || objects.horizon > 1) continue;
      batch.notes.push_back(fmt::format(
          "JVM {0} collected no garbage, so what is live is unknown: record for longer, or run "
          "`jcmd {0} GC.run` before the end, which pauses it",
          raw(objects.pid)));
    }
    std::ranges::stable_sort(batch.samples, {}, &StagedSample::time);
  }

  AllocationRequest request_;
  bool finds_holders_;
  std::optional<Nanos> longest_pause_;
  std::map<std::uint64_t, FollowedObjects> followed_;  // By SampledProcess::key.
  HeldFiles files_;                                    // Their samples point at these.
  std::set<std::string_view> refusals_;
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_heap_event(const EventRequest& request, EventId id,
                                                     Session& session) {
  TRY(check_allocation_options(request));
  if (!AllocationRequest::of_heap(session.options.events).is_sampler(id)) {
    return {std::make_unique<AllocationEvent>(describe_heap_event(request.name))};
  }
  auto event = std::make_unique<HeapEvent>(session, request.name);
  TRY(event->open(id, {channel::ProbeKind::kHeap}));
  return {std::move(event)};
}

void ask_for_alloc(const EventRequest& request, const JvmFacts& jvm, AgentRequest& agent) {
  agent.heap_interval = AllocationRequest::interval_with(request, agent.heap_interval);
  if (jvm.release == 8) {
    agent.wants_varied_tlabs = true;  // It has no heap sampler for an agent to use.
  } else {
    agent.wanted |= channel::kHeapSamples;
  }
}

void ask_for_live(const EventRequest& request, const JvmFacts& jvm, AgentRequest& agent) {
  agent.heap_interval = AllocationRequest::interval_with(request, agent.heap_interval);
  if (why_not_live(jvm).empty()) agent.wanted |= channel::kHeapSamples | channel::kLiveObjects;
}

}  // namespace jvmbpf
