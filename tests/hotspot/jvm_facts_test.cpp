#include "userspace/runtimes/hotspot/jvm_facts.h"

#include <gmock/gmock.h>

#include <cerrno>

#include "base/file.h"
#include "symbolizer/hotspot/jvm_description.h"
#include "symbolizer/hotspot/thread_names.h"
#include "tests/hotspot/parked_jvm.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"
#include "tests/support/workloads.h"
#include "userspace/runtimes/hotspot/java_command.h"
#include "userspace/system/memory_limit.h"

namespace jvmbpf::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

class LiveJvm : public JdkTest {};
ON_EVERY_JDK(LiveJvm, 8);

std::vector<std::string> thread_names_of(const ParkedJvm& jvm, JavaThreadNames& threads) {
  std::vector<std::string> names;
  for (const auto& [tid, comm] : jvm.comms()) {
    if (auto name = threads.name(tid, comm)) names.push_back(*name);
  }
  return names;
}

std::vector<Command> heap_layouts_of(const Jdk& jdk) {
  const std::string unlock = "-XX:+UnlockExperimentalVMOptions";
  std::vector<Command> layouts = {{"-XX:+UseG1GC"},
                                  {"-XX:+UseSerialGC", "-XX:-UseCompressedOops"},
                                  {"-XX:+UseParallelGC", "-XX:-UseCompressedClassPointers"},
                                  {"-XX:HeapBaseMinAddress=40g"}};
  if (jdk.major >= 11)
    layouts.insert(layouts.end(), {{"-XX:-CompactStrings"}, {unlock, "-XX:+UseZGC"}});
  if (jdk.major >= 17) layouts.push_back({"-XX:+UseShenandoahGC"});
  if (jdk.major == 21) layouts.push_back({"-XX:+UseZGC", "-XX:+ZGenerational"});
  if (jdk.major >= 25) layouts.push_back({"-XX:+UseCompactObjectHeaders"});
  return layouts;
}

TEST_P(LiveJvm, ThreadNamesAreWholeInEveryHeapLayout) {
  const std::vector<std::string> names = {"http-nio-8080-exec-123456789",
                                          "größenprüfung-läuft-noch", "注文-worker-🚚-number-7"};
  for (const Command& flags : heap_layouts_of(GetParam())) {
    SCOPED_TRACE(::testing::PrintToString(flags));
    ParkedJvm jvm{GetParam(), flags};
    auto threads = must(JavaThreadNames::create(jvm.vm(), jvm.memory()));
    EXPECT_THAT(thread_names_of(jvm, threads), IsSupersetOf({"main", "Reference Handler"}));
    for (const std::string& name : names) jvm.tell("thread " + name);
    EXPECT_THAT(thread_names_of(jvm, threads), IsSupersetOf(names));
  }
}

TEST_P(LiveJvm, ThreadNamesFollowRenamingAndCollection) {
  ParkedJvm jvm{GetParam(), {"-Xint"}};
  auto threads = must(JavaThreadNames::create(jvm.vm(), jvm.memory()));
  jvm.tell("nested");
  EXPECT_THAT(thread_names_of(jvm, threads), Contains("parked"));
  jvm.tell("rename serving /checkout for a long time");
  jvm.tell("gc");
  EXPECT_THAT(thread_names_of(jvm, threads), Contains("serving /checkout for a long time"));
  EXPECT_EQ(threads.name(1, "init"), std::nullopt);
}

TEST_P(LiveJvm, DescribesItselfWithoutSecrets) {
  ParkedJvm jvm{GetParam(), {"-Ddb.password=hunter2", "-XX:+DisableAttachMechanism"}};
  const JvmDescription description = describe_jvm(jvm.vm(), jvm.memory());
  const std::string banner = run({GetParam().java(), "-version"}).err;
  EXPECT_THAT(banner, HasSubstr("version \"" + description.version));
  EXPECT_THAT(description.version,
              ::testing::ContainsRegex("^(1\\.8\\.0_|[0-9]+\\.0\\.)" +
                                       std::to_string(description.update) + "(\\.|$)"));
  EXPECT_THAT(banner, HasSubstr("\n" + description.vm_name + " "));
  EXPECT_EQ(description.release, GetParam().major);
  EXPECT_THAT(description.flags, ::testing::ElementsAre("-Xmx64m", "-Ddb.password=***",
                                                        "-XX:+DisableAttachMechanism"));
  EXPECT_EQ(description.main, "workloads.Parked");
  EXPECT_EQ(main_class_or_jar(jvm.child().pid()), "workloads.Parked");
  EXPECT_EQ(jvm.vm().flag<std::uint64_t>(jvm.memory(), "MaxHeapSize"), 64 << 20);
  EXPECT_TRUE(read_jvm_facts(jvm.child().pid(), &jvm.vm(), jvm.memory()).attach_disabled);
  EXPECT_TRUE(read_jvm_facts(jvm.child().pid(), nullptr, jvm.memory()).attach_disabled);
}

TEST_P(LiveJvm, IsTooYoungUntilItCanBeNamed) {
  const Child child{{GetParam().java(), "-cp", workloads_dir() + "/classes", "workloads.Parked"}};
  for (;;) {
    ASSERT_TRUE(child.running());
    const auto mappings = JvmMappings::find(must(read_file(proc_path(child.pid(), "maps"))));
    if (!mappings) continue;
    const auto jvm = RunningJvm::open(child.pid(), *mappings);
    if (!jvm) {
      ASSERT_EQ(jvm.error().code(), EAGAIN) << jvm.error().text();
      continue;
    }
    FrameTable frames;
    EXPECT_NE(must(JavaNamer::create(jvm->vm(), jvm->memory(), frames)).epoch_address(), 0);
    must(JavaThreadNames::create(jvm->vm(), jvm->memory()));
    EXPECT_EQ(describe_jvm(jvm->vm(), jvm->memory()).main, "workloads.Parked");
    return;
  }
}

TEST(JvmMappings, FindsLibjvmAndTellsOpenJ9) {
  const std::string libjvm = "7f00-7f10 r--p 00000000 08:01 12   /my jdk/libjvm.so (deleted)\n";
  EXPECT_FALSE(JvmMappings::find("7f00-7f10 r--p 00000000 08:01 12 /lib/libjvm.so.txt\n"));
  const auto plain = JvmMappings::find(libjvm + "7f10-7f20 r-xp 0010 08:01 12 /my jdk/libjvm.so");
  ASSERT_TRUE(plain);
  EXPECT_EQ(plain->libjvm_start, 0x7f00);
  EXPECT_FALSE(plain->is_openj9);
  EXPECT_TRUE(JvmMappings::find(libjvm + "1-2 r--p 0 0:0 1 /lib/libj9vm29.so")->is_openj9);
}

TEST(MemoryLimit, CountsAncestorsAndLeavesOutReclaimableCache) {
  const TempDir mounts;
  mounts.write("pod/app/memory.max", "max\n");
  mounts.write("pod/memory.max", "1000000000\n");
  mounts.write("pod/memory.current", "990000000\n");
  constexpr std::uint64_t kEnough = 64'000'000;
  EXPECT_EQ(memory_left(mounts / "pod/app", kEnough), 10'000'000);
  EXPECT_EQ(memory_left(mounts / "other", kEnough), kEnough);
  mounts.write("pod/memory.stat", "anon 1\ninactive_file 500000000\n");
  EXPECT_EQ(memory_left(mounts / "pod/app", kEnough), kEnough);
  mounts.write("pod/memory.stat",
               "file_mapped 9000\nshmem 4000\ninactive_file 1\nactive_file 7000\n");
  EXPECT_EQ(memory_left(mounts / "pod/app", kEnough), 10'002'001);

  mounts.write("memory/old/memory.limit_in_bytes", "100000000\n");
  mounts.write("memory/old/memory.usage_in_bytes", "100004096\n");
  EXPECT_EQ(memory_left(mounts / "memory/old", kEnough), 0);
  EXPECT_EQ(memory_left("", kEnough), kEnough);
}

}  // namespace
}  // namespace jvmbpf::test
