#include <re2/re2.h>

#include <protozero/pbf_writer.hpp>

#include "base/file.h"
#include "tests/formats/imported.h"
#include "tests/formats/shop_profile.h"
#include "tests/support/child.h"
#include "tests/support/skip.h"
#include "userspace/formats/gzip.h"
#include "userspace/formats/import/pprof_fields.h"

namespace jvmbpf::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(PprofImport, OurOwnFileComesBackAsItWas) {
  ShopProfile shop;
  shop.profile.processes.pop_back();  // Its names are made harmless on the way.
  shop.profile.threads.pop_back();
  for (Sample& sample : shop.profile.samples) {
    if (sample.cut != 0) sample = {.weight = sample.weight, .stack = StackId{1}, .cut = 1};
  }
  using enum GroupKey::Kind;
  for (const Event& event : shop.profile.events) {
    const Profile back = must(load_profile({shop.save("one.pb.gz", plain_view(event.name))}));
    const View view =
        detailed_view(event.name, {kContainer, kProcess, kPid, kThread, kTid, kState});
    EXPECT_EQ(folded_of(back, view), folded_of(shop.profile, view));
    EXPECT_EQ(samples_of(back, event.name), samples_of(shop.profile, event.name));
    EXPECT_EQ(back.duration, shop.profile.duration);
    ASSERT_EQ(back.events.size(), 1);
    EXPECT_EQ(back.events[0].quantity, event.quantity);
    EXPECT_EQ(back.events[0].leaf, event.leaf);
  }
}

constexpr const char* kGoProgram = R"(package main
import ("os"; "runtime"; "runtime/pprof"; "syscall")
var kept [][]byte
func fill() { kept = append(kept[:len(kept) % 50], make([]byte, 1 << 16)) }
func main() {
  cpu, _ := os.Create(os.Args[1])
  heap, _ := os.Create(os.Args[2])
  pprof.StartCPUProfile(cpu)
  for used := (syscall.Rusage{}); used.Utime.Nano() < 2e8; syscall.Getrusage(0, &used) { fill() }
  pprof.StopCPUProfile()
  runtime.GC()
  pprof.WriteHeapProfile(heap)
})";

TEST(PprofImport, GosFilesHaveTheTotalsOfGosTool) {
  SKIP_UNLESS(on_path("go"), "needs Go");
  const TempDir folder;
  output_of({"env", "GOCACHE=" + folder / "cache", "CGO_ENABLED=0", "go", "run",
             folder.write("main.go", kGoProgram), folder / "cpu", folder / "heap"});
  const std::array<const char*, 4> cases[] = {{"cpu", "cpu", "cpu", "ns"},
                                              {"heap", "alloc_space", "alloc", "B"},
                                              {"heap", "inuse_space", "live", "B"}};
  for (const auto& [file, type, event, unit] : cases) {
    const Profile profile = must(load_profile({folder / file}));
    const std::string top =
        output_of({"go", "tool", "pprof", "-top", "-nodefraction=0", std::string{"-unit="} + unit,
                   std::string{"-sample_index="} + type, folder / file});
    std::uint64_t total = 0, in_fill = 0;
    ASSERT_TRUE(RE2::PartialMatch(top, R"(of (\d+)\w+ total)", &total)) << top;
    RE2::PartialMatch(top, R"((\d+)[a-zB]+ +\S+% +main\.fill)", &in_fill);
    View view = plain_view(event);
    view.include = {R"(^main\.fill$)"};
    EXPECT_EQ(total_of(profile, event), total) << top;
    EXPECT_EQ(must(select_samples(profile, view)).total, in_fill) << top;
  }
}

// `samples` rows of one location, which has `lines` inlined frames. Its strings come first.
std::string made_pprof(std::int64_t value, int samples = 1, int lines = 1) {
  std::string bytes;
  protozero::pbf_writer file{bytes};
  for (const char* text : {"", "cpu", "milliseconds", "com/x/Y.m"})
    file.add_string(pprof::kString, text);
  const auto add =
      [&](auto tag,
          std::initializer_list<std::pair<protozero::pbf_tag_type, std::int64_t>> fields) {
        protozero::pbf_writer message{file, tag};
        for (const auto& [field, number] : fields) message.add_int64(field, number);
      };
  add(pprof::kSampleType, {{pprof::kType, 1}, {pprof::kUnit, 2}});
  add(pprof::kFunction, {{pprof::kId, 1}, {pprof::kName, 3}});
  {
    protozero::pbf_writer location{file, pprof::kLocation};
    location.add_int64(pprof::kId, 1);
    for (int i = 0; i < lines; ++i)
      protozero::pbf_writer{location, pprof::kLine}.add_int64(pprof::kFunctionId, 1);
  }
  for (int i = 0; i < samples; ++i)
    add(pprof::kSample, {{pprof::kLocationIds, 1}, {pprof::kValues, value}});
  return bytes;
}

TEST(PprofImport, ClaimsNothingThatTheFileDoesNotTell) {
  const Profile profile = must(load_bytes(made_pprof(5)));
  EXPECT_EQ(folded_of(profile, plain_view()), "com.x.Y.m 5000000\n");
  EXPECT_THAT(report_of(profile, "text"),
              AllOf(HasSubstr("cpu: 5.00 ms"), Not(HasSubstr("complete"))));
  View later;
  later.from = "1";
  for (const View& view :
       {later, plain_view("", {GroupKey::kThread}), plain_view("", {GroupKey::kPid})}) {
    const auto selection = select_samples(profile, view);
    ASSERT_FALSE(selection);
    EXPECT_THAT(selection.error().message(), HasSubstr("doesn't tell a sample's"));
  }
}

TEST(PprofImport, ACutFileGivesItsWholeSamples) {
  const std::string bytes = made_pprof(5, 3);
  const Profile profile = must(load_bytes(bytes.substr(0, bytes.size() - 1)));
  EXPECT_EQ(total_of(profile, "cpu"), 10 * kMillisecond);
  EXPECT_THAT(profile.warnings, ElementsAre(HasSubstr("cut short")));
}

TEST(PprofImport, OnlyATypeWithNegativeValuesIsLeftOut) {
  std::string bytes = made_pprof(0, 0);
  protozero::pbf_writer file{bytes};
  {
    protozero::pbf_writer type{file, pprof::kSampleType};
    type.add_int64(pprof::kType, 3);
    type.add_int64(pprof::kUnit, 2);
  }
  {
    protozero::pbf_writer sample{file, pprof::kSample};
    sample.add_int64(pprof::kLocationIds, 1);
    for (const int value : {5, -5}) sample.add_int64(pprof::kValues, value);
  }
  const Profile profile = must(load_bytes(bytes));
  EXPECT_EQ(total_of(profile, "cpu"), 5 * kMillisecond);
  EXPECT_EQ(profile.events.size(), 1U);
  EXPECT_THAT(profile.warnings, ElementsAre(HasSubstr("negative values")));
}

TEST(PprofImport, RefusesWhatItCannotShow) {
  EXPECT_THAT(refusal_of(made_pprof(-5)), HasSubstr("negative values"));
  EXPECT_THAT(refusal_of(made_pprof(INT64_MAX / 1'000'000, 2)),
              HasSubstr("past the limit of 2^62"));
  EXPECT_THAT(refusal_of("heap profile: 1: 16 [2: 32] @ heap/1048576\n"),
              HasSubstr("go tool pprof -proto"));
  EXPECT_THAT(refusal_of("PERFILE2h"), HasSubstr("perf script"));
}

TEST(GzippedInput, ACutStreamGivesOnlyWholeLines) {
  std::string text;
  for (int i = 0; i < 2000; ++i) text += "f" + std::to_string(i * 7919) + " 1000000\n";
  const std::string packed = must(gzip(text));
  EXPECT_EQ(total_of(must(load_bytes(packed)), "samples"), 2000'000'000);
  for (std::size_t size = packed.size() / 2; size < packed.size() / 2 + 10; ++size) {
    const Profile profile = must(load_bytes(packed.substr(0, size)));
    EXPECT_EQ(total_of(profile, "samples") % 1'000'000, 0);
    EXPECT_THAT(profile.warnings, ElementsAre(HasSubstr("gzip stream that is cut short")));
  }
}

TEST(GzippedInput, ABombIsRefused) {
  const TempDir folder;
  const std::string megabyte =
      output_of({"gzip", "-9c", folder.write("plain", std::string(1 << 20, '\x0a'))});
  std::string bomb = must(gzip(made_pprof(5, 10)));
  for (int i = 0; i < 1000; ++i) bomb += megabyte;
  EXPECT_THAT(refusal_of(bomb), HasSubstr("unpacks to over 500 times its size"));
}

TEST(GzippedInput, MemoryHasALimit) {
  const TempDir folder;
  std::string folded;
  for (int i = 0; i < 100; ++i) folded += "a 1\n";
  for (const std::string& bytes :
       {made_pprof(5), folded, must(read_file(ShopProfile{}.save("a.jfr")))}) {
    const auto profile = load_profile({folder.write("input", bytes)}, {}, 0);
    ASSERT_FALSE(profile);
    EXPECT_THAT(profile.error().message(), HasSubstr("of memory"));
  }
}

}  // namespace
}  // namespace jvmbpf::test
