#include "userspace/record/event_table.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include "tests/support/must.h"
#include "tests/support/skip.h"
#include "userspace/formats/recording/recording_reader.h"
#include "userspace/record/event_plan.h"
#include "userspace/record/recorder.h"

namespace jvmbpf::test {
namespace {

AgentRequest asked_of(const JvmFacts& jvm, std::vector<EventRequest> events) {
  return must(EventPlan::of({.events = std::move(events)})).agent_request(jvm);
}

TEST(EventTable, AsksOfEachJvmOnlyWhatItCanGive) {
  const std::vector<EventRequest> heap{{.name = "alloc", .every = 4096}, {"live"}};
  const AgentRequest recent = asked_of({.release = 17}, heap);
  EXPECT_EQ(recent.wanted, channel::kHeapSamples | channel::kLiveObjects);
  EXPECT_EQ(recent.heap_interval, 4096U);
  const AgentRequest old = asked_of({.release = 8}, heap);
  EXPECT_EQ(old.wanted, 0U);
  EXPECT_TRUE(old.wants_varied_tlabs);
  const JvmFacts zgc{.release = 25, .keeps_weakly_held_objects = true};
  EXPECT_EQ(asked_of(zgc, heap).wanted, channel::kHeapSamples);
  EXPECT_EQ(asked_of(zgc, {{"live"}}).wanted, 0U);
  EXPECT_EQ(asked_of({.release = 17}, {{"cpu"}, {"wall"}, {"io"}}).wanted, 0U);
}

// `ttsp` needs a JVM in the target.
TEST(EventTable, EachEventLoadsAndDescribesItselfByItsName) {
  REQUIRE_BPF();
  std::vector<std::string> names = built_in_event_names();
  std::erase(names, "ttsp");
  names.insert(names.end(), {"page-faults", "uprobe:libc:getppid", "java:shop.Cart.total"});
  RecordOptions options;
  options.target.processes = {std::to_string(::getpid())};
  options.duration = kMillisecond;
  options.events.clear();
  for (const std::string& name : names) options.events.push_back({name});
  Profile profile;
  RecordingReader reader{profile};
  must(record(options, nullptr,
              {.output = [&](std::string_view bytes) { return reader.feed(bytes); }}));
  std::vector<std::string> described;
  for (const Event& event : profile.events) described.push_back(event.name);
  EXPECT_EQ(described, names);
}

}  // namespace
}  // namespace jvmbpf::test
