// `jvmbpf memory`, on JVMs that were started with no flag for it.
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <random>
#include <thread>

#include "tests/e2e/full_run.h"
#include "tests/e2e/live.h"
#include "tests/memory/allocators.h"
#include "tests/memory/resident.h"
#include "tests/support/cgroup.h"
#include "tests/support/must.h"
#include "tests/support/shop_server.h"
#include "tests/support/skip.h"
#include "userspace/ledger/claims.h"
#include "userspace/ledger/forecast.h"
#include "userspace/profile/memory_owners.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

void expect_all_explained(const Child& jvm) {
  const nlohmann::json ledger = ledger_of(jvm);
  std::uint64_t sum = 0;
  for (const auto& bytes : ledger.at("owners")) sum += bytes.get<std::uint64_t>();
  EXPECT_EQ(sum, ledger.at("rss"));
  const double share =
      100 * (megabytes_of(ledger, "unexplained") + megabytes_of(ledger, "other anonymous")) /
      static_cast<double>(sum >> 20);
  EXPECT_LE(share, 1) << ledger.dump(2);
  // A bitmap or two, and tables of cards.
  EXPECT_LE(megabytes_of(ledger, "collector tables"),
            4 + ledger.at("committed").value("java heap", 1e9) / (16 << 20))
      << ledger;
  EXPECT_GE(megabytes_of(ledger, "mapped files"), 8) << ledger;
  std::cout << fmt::format("{:.2f}% of {} MB\n", share, sum >> 20);
}

// Of 200 MB. With no owner, of none.
void expect_only_change(const nlohmann::json& before, const nlohmann::json& after,
                        const std::string& owner) {
  EXPECT_TRUE(owner.empty() || after.at("owners").contains(owner)) << after;
  for (const auto& each : after.at("owners").items()) {
    EXPECT_NEAR(megabytes_of(after, each.key()) - megabytes_of(before, each.key()),
                each.key() == owner ? 200 : 0, 10)
        << each.key();
  }
}

std::vector<std::string> collectors_of(const Jdk& jdk) {
  std::vector<std::string> collectors{"Parallel", "G1", "Serial", "Z", "Shenandoah"};
  std::erase_if(collectors, [&](const std::string& name) {
    return (name == "Z" || name == "Shenandoah") && jdk.major < 17;
  });
  if (is_full_run()) return collectors;
  return {collectors[jdk.major / 4 % collectors.size()],
          collectors[(jdk.major / 4 + 1) % collectors.size()]};
}

class MemoryLedger : public LiveTestWith<Jdk> {};

TEST_P(MemoryLedger, ExplainsJavac) {
  for (const std::string& collector : collectors_of(GetParam())) {
    SCOPED_TRACE(collector);
    const Child jvm =
        start_ready(java_workload(GetParam(), "javac", {"-XX:+Use" + collector + "GC"}));
    jvm.wait_for_cpu(is_full_run() ? 8 * kSecond : kSecond / 4);
    expect_all_explained(jvm);
  }
}

TEST_P(MemoryLedger, AgreesWithNativeMemoryTracking) {
  const Child jvm = start_ready(
      resident_workload(GetParam(), {"-XX:NativeMemoryTracking=summary", "-Xms200m", "-Xmx1g"}));
  plant(jvm, "classes", 100);
  plant(jvm, "direct", 20);
  plant(jvm, "code", 10);
  const std::string tracked =
      output_of({GetParam().tool("jcmd"), jvm.pid_text(), "VM.native_memory"});
  const auto committed = [&](const std::string& category) {
    const std::size_t at = tracked.find(" " + category + " (reserved");
    if (at == std::string::npos) return 0.0;
    return std::stod(tracked.substr(tracked.find("committed=", tracked.find("(mmap: ", at)) + 10)) *
           1024;
  };
  const nlohmann::json ledger = ledger_of(jvm);
  EXPECT_NEAR(
      ledger.at("owners").value("metaspace", 0.0) / (committed("Class") + committed("Metaspace")),
      1, 0.05)
      << tracked;
  EXPECT_NEAR(ledger.at("committed").value("java heap", 0.0) / committed("Java Heap"), 1, 0.05);
  EXPECT_NEAR(ledger.at("committed").value("code cache", 0.0) / committed("Code"), 1, 0.05);
  EXPECT_NEAR(megabytes_of(ledger, "direct buffers"), 20, 1);
  expect_all_explained(jvm);
}

ON_EVERY_JDK(MemoryLedger, 8);

class PlantedMemory : public MemoryLedger {};

TEST_P(PlantedMemory, MovesItsOwnerAlone) {
  const Command flags{"-XX:+UseSerialGC",
                      "-Xmn400m",
                      "-Xmx500m",
                      "-XX:-TieredCompilation",
                      "-XX:InitialCodeCacheSize=230m",
                      "-XX:ReservedCodeCacheSize=230m"};
  const std::vector<std::vector<std::pair<std::string, std::string>>> runs{
      {{"heap", "java heap"},
       {"code", "code cache"},
       {"threads", "thread stacks"},
       {"direct", "direct buffers"}},
      {{"classes", "metaspace"},
       {"malloc", "malloc in use"},
       {"fragments", "malloc free but kept"},
       {"zeros", ""}},
      {{"large", "malloc in use"},
       {"mmap", "other anonymous"},
       {"shared", "shared memory"},
       {"file", "mapped files"}}};
  for (const auto& orders : runs) {
    const Child jvm = start_ready(resident_workload(GetParam(), flags));
    nlohmann::json before = ledger_of(jvm);
    for (const auto& [order, owner] : orders) {
      plant(jvm, order, 200);
      const nlohmann::json after = ledger_of(jvm);
      SCOPED_TRACE(order);
      expect_only_change(before, after, owner);
      if (order == "threads") {
        EXPECT_GT(after.at("parts").at(owner).value("member-of-a-large-pool-*", 0), 190 << 20)
            << after;
      }
      before = after;
    }
  }
}

ON_EVERY_JDK_IN_A_FULL_RUN(PlantedMemory, 8);

class StrippedJvm : public MemoryLedger {
 protected:
  // Debian's libc has no symbols of its own already.
  Jdk stripped() const {
    output_of(
        {"sh", "-c",
         R"(cp -rsT "$0" "$1" && cd "$1" && for file in bin/java $(find -name libjvm.so -o -name libjli.so); do
      rm "$file" && strip -R .gnu_debuglink -o "$file" "$0/$file"; done)",
         std::filesystem::canonical(GetParam().home), copy_.path()});
    return {GetParam().major, copy_.path()};
  }

  TempDir copy_;
};

TEST_P(StrippedJvm, HasItsClassesExplained) {
  const Child jvm = start_ready(resident_workload(stripped()));
  plant(jvm, "classes", 50);
  expect_all_explained(jvm);
  EXPECT_THAT(ledger_of(jvm).at("parts").at("mapped files").dump(),
              ::testing::ContainsRegex(copy_.path() + "[^\"]*libjvm.so"));
}

// Tomcat 10 needs JDK 11.
TEST_P(StrippedJvm, HasAServerExplained) {
  const Jdk jdk = stripped();
  for (const std::string& collector : collectors_of(jdk)) {
    SCOPED_TRACE(collector);
    const ShopServer server{
        jdk.major >= 11 ? "tomcat" : "jdk", {"-XX:+Use" + collector + "GC"}, jdk};
    server.ask({"/cart", "/large"}, is_full_run() ? 50 : 5, 4);
    expect_all_explained(server.jvm());
    if (!is_full_run()) break;
  }
}

ON_EVERY_JDK_IN_A_FULL_RUN(StrippedJvm, 8);

class TheMemory : public LiveTest {};

TEST_F(TheMemory, OfNettyIsExplained) {
  const ShopServer server{"netty"};
  server.ask({"/cart", "/large"}, 10, 4);
  expect_all_explained(server.jvm());
}

// A full collection clears a bitmap and a table of G1, of 1/64 and 1/512 of the committed heap.
TEST_F(TheMemory, OfACollectorsTableMovesThatOwnerAlone) {
  SKIP_UNLESS(find_jdk(17) != nullptr, "needs JDK 17");
  const Child jvm =
      start_ready(resident_workload(*find_jdk(17), {"-XX:+UseG1GC", "-Xms11376m", "-Xmx11376m"}));
  const nlohmann::json before = ledger_of(jvm);
  plant(jvm, "collect", 1);
  expect_only_change(before, ledger_of(jvm), "collector tables");
}

// JDK 25 puts it anywhere below 4 GB, so one of this size always begins below its size.
TEST_F(TheMemory, OfAClassSpaceAtALowAddressIsMetaspace) {
  SKIP_UNLESS(find_jdk(25) != nullptr, "needs JDK 25");
  const Child jvm =
      start_ready(java_workload(*find_jdk(25), "javac", {"-XX:CompressedClassSpaceSize=3g"}));
  jvm.wait_for_cpu(kSecond / 2);
  EXPECT_LT(megabytes_of(ledger_of(jvm), "other anonymous"), 0.3);
}

TEST_F(TheMemory, OfMuslHasItsName) {
  SKIP_UNLESS(on_path("musl-gcc"), "musl-gcc is not installed");
  const TempDir folder;
  const std::string source = folder.write("keep.c", R"(
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    int main(void) {
      setlinebuf(stdout);
      for (puts("ready"); getchar() != EOF; puts("done"))
        for (int i = 0; i < 3200; ++i) memset(malloc(65000), 1, 65000);
    })");
  output_of({"musl-gcc", "-fno-builtin", "-o", folder / "keep", source});
  const Child program = start_ready({folder / "keep"});
  const nlohmann::json before = ledger_of(program);
  program.send_line("");
  program.wait_for_output("done");
  expect_only_change(before, ledger_of(program), "musl malloc");
}

TEST_F(TheMemory, ThatNettyCountsByItselfIsDirect) {
  const ShopServer server{
      "netty",
      {"--add-opens=java.base/java.nio=ALL-UNNAMED", "-Dio.netty.tryReflectionSetAccessible=true"}};
  server.ask({"/large"}, 3);
  EXPECT_GE(megabytes_of(ledger_of(server.jvm()), "direct buffers"), 2.5);
}

TEST_F(TheMemory, ThatZgcMapsThreeTimesCountsOnce) {
  SKIP_UNLESS(find_jdk(17) != nullptr, "needs JDK 17");
  const Child jvm = start_ready(resident_workload(*find_jdk(17), {"-XX:+UseZGC", "-Xmx128m"}));
  // Marking reads live objects through the other mappings. Garbage gets there only by chance.
  plant(jvm, "heap", 48);
  plant(jvm, "collect", 0);
  plant(jvm, "collect", 0);
  plant(jvm, "garbage", 600);
  const nlohmann::json ledger = ledger_of(jvm);
  EXPECT_LE(megabytes_of(ledger, "java heap"), 128);
  EXPECT_GT(megabytes_of(ledger, "mapped again"), 20) << ledger;
}

TEST_F(TheMemory, OfAnotherAllocatorHasItsName) {
  for (const auto& [library, name] : {std::pair{kJemalloc, "jemalloc"}, {kTcmalloc, "tcmalloc"}}) {
    const Child jvm = start_ready(with_allocator(library, resident_workload(default_jdk())));
    const nlohmann::json before = ledger_of(jvm);
    plant(jvm, "malloc", 50);
    plant(jvm, "direct", 30);
    const nlohmann::json after = ledger_of(jvm);
    EXPECT_NEAR(megabytes_of(after, name) - megabytes_of(before, name), 50, 10) << after;
    EXPECT_NEAR(megabytes_of(after, "direct buffers"), 30, 1);
    EXPECT_FALSE(after.at("owners").contains("malloc in use"));
  }
}

TEST_F(TheMemory, ThatGrowsHasAForecastAndANextStep) {
  const bool is_v1 = !cgroup_mount(CgroupVersion::kV1, "memory").empty();
  const TempCgroup cgroup{is_v1 ? CgroupVersion::kV1 : CgroupVersion::kV2, "memory"};
  write_file(cgroup.directory() + (is_v1 ? "/memory.limit_in_bytes" : "/memory.max"), "900M");
  const Child jvm = start_ready(cgroup.inside(java_main(default_jdk(), "workloads.Leaks")));
  jvm.send_line("fill");
  const std::string text =
      output_of({jvmbpf_program(), "memory", "--cgroup", cgroup.directory(), "-d", "1"});
  EXPECT_THAT(
      text, ::testing::AllOf(HasSubstr("of its limit of 900 MB"),
                             HasSubstr("At this rate it reaches the limit in"),
                             HasSubstr("jvmbpf record -p " + jvm.pid_text() + " -e rss -e leaks")));
}

TEST(ThreadStacks, AThreadWhoseIdLooksLikeAnAddressHasItsOwnStack) {
  for (bool has_such_id = false; !has_such_id;) {
    std::thread{[&] {
      has_such_id = ::gettid() % page_size() == 0;
      if (!has_such_id) return;
      const auto self = static_cast<Pid>(::getpid());
      const auto mappings_alone = must(ResidentPages::read(self, Fd{}, 0));
      std::map<Pid, ThreadStack> stacks;
      find_thread_stacks(self, must(ProcessMemory::open(self)), mappings_alone, stacks);
      const AddressRange own = stacks[static_cast<Pid>(::gettid())].range;
      EXPECT_TRUE(own.contains(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0))));
      EXPECT_LT(own.size(), 1U << 30);
    }}.join();
  }
}

TEST(MemoryCommand, NeedsATarget) {
  EXPECT_THAT(run_jvmbpf({"memory"}).err, HasSubstr("memory needs a target"));
}

TEST(Forecast, StopsFirstTouchesAtTheirMaximum) {
  constexpr std::uint64_t kMb = 1 << 20;
  const Ledger first{.time = 0, .owners = {{owner::kHeap, 100 * kMb}}};
  Ledger last{.time = 10 * kSecond,
              .owners = {{owner::kHeap, 200 * kMb}, {owner::kFiles, 90 * kMb}},
              .maximum = {{owner::kHeap, 300 * kMb}}};
  EXPECT_NEAR(seconds_to_fill(50 * kMb, first, last).value_or(0), 5, 0.2);
  EXPECT_EQ(seconds_to_fill(500 * kMb, first, last), std::nullopt);
  last.owners[owner::kStacks] = 10 * kMb;
  EXPECT_NEAR(seconds_to_fill(500 * kMb, first, last).value_or(0), 400, 0.2);
}

TEST(Claims, GiveEachResidentByteToTheFirstThatClaimsIt) {
  std::minstd_rand random{1};
  for (int round = 0; round < 300; ++round) {
    std::array<std::string_view, 140> owners{};
    std::vector<AddressRange> resident;
    for (std::uint64_t at = random() % 9; at < 100; at = resident.back().end + 1 + random() % 9) {
      resident.push_back({at, at + 1 + random() % 20});
      std::fill_n(&owners[at], resident.back().size(), "left");
    }
    Ledger ledger;
    Claims claims{resident, {}, ledger};
    for (const std::string_view name : {"a", "b"}) {
      std::vector<AddressRange> ranges(random() % 6);
      for (AddressRange& range : ranges) {
        range.begin = random() % 100;
        range.end = range.begin + random() % 30;
        std::replace(&owners[range.begin], &owners[range.end], std::string_view{"left"}, name);
      }
      claims.give(name, ranges);
    }
    const AddressRange dropped{random() % 100, 100};
    const auto tail = std::span{owners}.subspan(dropped.begin, dropped.size());
    ASSERT_EQ(claims.drop({&dropped, 1}), std::ranges::count(tail, "left")) << round;
    std::ranges::replace(tail, std::string_view{"left"}, std::string_view{});
    claims.give("left", std::vector{claims.left()});
    for (const std::string_view name : {"a", "b", "left"})
      ASSERT_EQ(ledger.of(name), std::ranges::count(owners, name)) << round;
  }
}

}  // namespace
}  // namespace jvmbpf::test
