#include <absl/strings/str_split.h>

#include "base/file.h"
#include "tests/formats/imported.h"
#include "tests/formats/made_jfr.h"
#include "tests/formats/shop_profile.h"
#include "tests/support/paths.h"
#include "tests/support/workloads.h"
#include "userspace/formats/gzip.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/query/diff.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

std::string flight_recorder_settings() {
  std::string text = R"(<?xml version="1.0" encoding="UTF-8"?><configuration version="2.0">)";
  for (const std::string event :
       {"ExecutionSample", "NativeMethodSample", "ObjectAllocationInNewTLAB",
        "ObjectAllocationOutsideTLAB", "ObjectAllocationSample", "JavaMonitorEnter", "ThreadPark",
        "JavaMonitorWait", "ThreadSleep", "SocketRead", "JavaExceptionThrow", "GCPhasePause",
        "GarbageCollection", "ActiveSetting", "JVMInformation"}) {
    const auto setting = [](const std::string& name, const std::string& value) {
      return "<setting name=\"" + name + "\">" + value + "</setting>";
    };
    text += "<event name=\"jdk." + event + "\">" + setting("enabled", "true") +
            setting("stackTrace", "true") +
            setting("threshold", event == "SocketRead" ? "100 us" : "0 ms") +
            setting("period", event.ends_with("Sample") ? "7 ms" : "beginChunk") + "</event>";
  }
  return text + "</configuration>";
}

// In the form of JfrStacks.java.
std::vector<std::string> stacks_of_every_event(const Profile& profile) {
  std::vector<std::string> lines;
  for (const Event& event : profile.events) {
    const std::string text = folded_of(profile, detailed_view(event.name, {GroupKey::kThread}));
    for (const auto line : absl::StrSplit(text, '\n', absl::SkipEmpty()))
      lines.push_back(event.name + ";" + std::string{line});
  }
  Nanos paused = 0;
  for (const Span& span : profile.spans) paused += span.kind == kSpanGcPause ? span.duration : 0;
  if (paused > 0) lines.push_back("pauses " + std::to_string(paused));
  std::ranges::sort(lines);
  return lines;
}

TEST(JfrImport, EveryJdksFileHasTheStacksAndTotalsThatTheJdkReads) {
  const TempDir folder;
  const std::string settings = folder.write("test.jfc", flight_recorder_settings());
  const std::vector<Jdk> jdks = installed_jdks();
  Command files;
  for (const Jdk& jdk : jdks) {
    files.push_back(folder / std::to_string(jdk.major));
    Child jvm =
        start_ready(java_workload(jdk, "events,recursion,socket",
                                  {"-Xmx32m", "-XX:TieredStopAtLevel=1", "-Ddb.password=hunter2",
                                   "-XX:StartFlightRecording=dumponexit=true,settings=" + settings +
                                       ",filename=" + files.back()}));
    jvm.ask("round");
    jvm.wait_for_cpu(200 * kMillisecond);  // Flight Recorder samples by the clock.
    ASSERT_EQ(finish(jvm).status, 0);
  }
  output_of(Command{jdks.back().java(), "-XX:TieredStopAtLevel=1",
                    source_path("tests/formats/JfrStacks.java")} +
            files);

  std::string joined;
  std::uint64_t allocated = 0;
  for (std::size_t i = 0; i < jdks.size(); ++i) {
    SCOPED_TRACE(jdks[i]);
    const Profile profile = must(load_profile({files[i]}));
    std::vector<std::string> expected =
        absl::StrSplit(must(read_file(files[i] + ".folded")), '\n', absl::SkipEmpty());
    std::ranges::sort(expected);
    const std::vector<std::string> found = stacks_of_every_event(profile);
    std::vector<std::string> differing;
    std::ranges::set_symmetric_difference(found, expected, std::back_inserter(differing));
    EXPECT_THAT(differing, IsEmpty());
    EXPECT_THAT(found, Contains(AllOf(HasSubstr("exceptions;events;"), HasSubstr("$Refusal "))));
    EXPECT_THAT(profile.warnings, IsEmpty());
    EXPECT_EQ(profile.events[0].name, "cpu");
    EXPECT_EQ(total_of(profile, "cpu"), samples_of(profile, "cpu") * 7 * kMillisecond);
    ASSERT_EQ(profile.processes.size(), 1);
    EXPECT_EQ(profile.processes[0].name, "workloads.Main");
    EXPECT_THAT(profile.processes[0].jvm->flags, Contains("-Ddb.password=***"));
    joined += must(read_file(files[i]));
    allocated += total_of(profile, "alloc");
  }
  const Profile all = must(load_bytes(must(gzip(joined))));
  EXPECT_EQ(total_of(all, "alloc"), allocated);
  EXPECT_EQ(all.processes.size(), jdks.size());
}

TEST(JfrImport, OurOwnFileComesBackAsItWas) {
  ShopProfile shop;
  std::erase_if(shop.profile.samples, [](const Sample& sample) { return sample.cut != 0; });
  const Profile back = must(load_profile({shop.save("all.jfr")}));
  EXPECT_EQ(back.duration, shop.profile.duration);
  EXPECT_EQ(back.info.start_unix_time, shop.profile.info.start_unix_time);
  EXPECT_THAT(must(compare_profiles(back, shop.profile, plain_view())).changes,
              ElementsAre(HasSubstr("from JFR to a recording")));
  for (const Event& event : shop.profile.events) {
    View view = detailed_view(
        event.name, {GroupKey::kProcess, GroupKey::kPid, GroupKey::kThread, GroupKey::kTid});
    view.signatures = true;
    view.from = "1.002";
    view.to = "8.5";
    EXPECT_EQ(folded_of(back, view), folded_of(shop.profile, view));
    EXPECT_EQ(total_of(back, event.name), total_of(shop.profile, event.name));
    EXPECT_TRUE(back.event_of(event.quantity)) << event.name;
  }
}

AsyncProfilerJfr async_profiler_file() {
  AsyncProfilerJfr file;
  file.set("event", "itimer");
  file.set("interval", "0");
  file.set("wall", "20000000");
  const AsyncProfilerJfr::MadeFrame run{"shop/Cart$$Lambda$3.0x0000000800c01000", "run",
                                        "C1 compiled"};
  file.sample({{"", "vfs_read", "Kernel"}, {"libc.so.6", "read", "Native"}, run}, "STATE_DEFAULT");
  file.sample({{"libjvm.so", "G1::copy(int)", "C++"}, {"", "not_walkable_Java", "Native"}},
              "STATE_DEFAULT");
  file.sample({run}, "STATE_RUNNABLE");
  file.sample({run}, "STATE_SLEEPING", 5);
  return file;
}

TEST(JfrImport, AsyncProfilersEventsAreToldApartByItsSettings) {
  const Profile profile = must(load_bytes(async_profiler_file().bytes()));
  EXPECT_EQ(folded_of(profile, detailed_view()),
            "[cut: not_walkable_Java];G1::copy 1\nshop.Cart$$Lambda.run_[1];read;vfs_read_[k] 1\n");
  EXPECT_EQ(total_of(profile, "cpu"), 20 * kMillisecond);
  EXPECT_EQ(folded_of(profile, plain_view("wall", {GroupKey::kState})),
            "running;shop.Cart$$Lambda.run 20000000\nsleeping;shop.Cart$$Lambda.run 100000000\n");
  EXPECT_THAT(report_of(profile, "text"),
              AllOf(HasSubstr("as far as the file tells"), Not(HasSubstr("complete"))));
}

TEST(JfrImport, OlderAsyncProfilersDoNotTellWhatIsInterpreted) {
  AsyncProfilerJfr file;
  file.sample({{"A", "b", "Interpreted"}}, "STATE_RUNNABLE");
  EXPECT_EQ(folded_of(must(load_bytes(file.bytes())), detailed_view()), "A.b_[j] 1\n");
  file.chunk.constant("jdk.types.FrameType", JfrValues{}.text("C1 compiled"));
  EXPECT_EQ(folded_of(must(load_bytes(file.bytes())), detailed_view()), "A.b_[0] 1\n");
}

TEST(JfrImport, TellsOfSamplesThatItDoesNotRead) {
  AsyncProfilerJfr file{{{"vendor.CpuSample", JfrType::Role::kEvent, {{"startTime", "long"}}}}};
  file.chunk.add_event("vendor.CpuSample", JfrValues{}.number(1));
  EXPECT_THAT(must(load_bytes(file.bytes())).warnings, ElementsAre(HasSubstr("vendor.CpuSample")));
}

TEST(JfrImport, ACutOrDamagedFileGivesItsWholeChunks) {
  const std::string chunk = async_profiler_file().bytes();
  const Profile cut = must(load_bytes(chunk + chunk.substr(0, chunk.size() - 20)));
  EXPECT_EQ(samples_of(cut, "cpu"), 2);
  EXPECT_EQ(cut.lost, (Counts{{"stack not in the file", 8}}));
  EXPECT_THAT(cut.warnings, ElementsAre(HasSubstr("is cut short")));

  std::string damaged = chunk;
  damaged.replace(68, 8, 8, '\0');
  const Profile around = must(load_bytes(chunk + damaged + chunk));
  EXPECT_EQ(samples_of(around, "cpu"), 4);
  EXPECT_THAT(around.warnings,
              ElementsAre(HasSubstr("damaged after byte " + std::to_string(chunk.size()))));

  EXPECT_THAT(refusal_of(chunk.substr(0, 500)), HasSubstr("no sample in it is whole"));
  EXPECT_THAT(refusal_of(std::string{"FLR\0\0\0\0\x09", 8}), HasSubstr("version 0"));
}

TEST(JfrImport, TypesAndConstantsThatContainThemselvesEnd) {
  using enum JfrField::Storage;
  const JfrType inline_loop{"Loop", JfrType::Role::kValue, {{"next", "Loop"}}};
  const JfrType nothing{"Nothing"};
  const JfrType many{"Many", JfrType::Role::kValue, {{"all", "Nothing", kArray}}};
  for (const char* type : {"Loop", "Many"}) {
    AsyncProfilerJfr file{{inline_loop, nothing, many}};
    file.sample({{"A", "b", "Inlined"}}, "STATE_DEFAULT");
    file.chunk.constant(type, JfrValues{}.number(UINT64_MAX));
    EXPECT_THAT(refusal_of(file.bytes()), HasSubstr("damaged")) << type;
  }

  AsyncProfilerJfr file;
  const JfrValues first_string = JfrValues{}.number(2).number(1);
  file.chunk.constant(kJfrString, first_string);
  file.sample({{"A", "b", "Inlined"}}, "STATE_DEFAULT");
  file.chunk.add_event("jdk.ActiveSetting", JfrValues{}
                                                .number(0)
                                                .number(file.chunk.id_of("jdk.ExecutionSample"))
                                                .append(first_string)
                                                .append(first_string));
  EXPECT_EQ(folded_of(must(load_bytes(file.bytes())), plain_view()), "A.b 1\n");
}

}  // namespace
}  // namespace jvmbpf::test
