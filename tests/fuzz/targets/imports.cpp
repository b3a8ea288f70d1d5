// The files of other profilers.
#include "symbolizer/jit/record_reader.h"
#include "tests/formats/made_jfr.h"
#include "tests/formats/shop_profile.h"
#include "tests/fuzz/targets/shown_profile.h"
#include "tests/fuzz/targets/targets.h"
#include "userspace/formats/import/import.h"
#include "userspace/formats/input_file.h"
#include "userspace/profile/jvm_timeline.h"

namespace jvmbpf::test {
namespace {

struct ImportHeader {
  std::uint16_t first_block = 100;  // The file comes in two.
  Showing showing{};
};

template <ImportFormat kFormat>
bool run_import(std::string_view input) {
  constexpr std::size_t kMemory = std::size_t{64} << 20;
  RecordReader reader{input};
  const auto header = reader.take<ImportHeader>();
  std::string_view rest = reader.rest();
  if (import_format_of(rest) != kFormat) return false;
  std::string block;  // A copy, so that a reader that keeps a view of it is caught.
  const auto next_block = [&]() -> Result<std::string_view> {
    block = std::string{rest.substr(0, block.empty() ? header.first_block + 1 : rest.size())};
    rest.remove_prefix(block.size());
    return std::string_view{block};
  };
  Profile profile;
  if (!import_file(kFormat, next_block, "input", kMemory, profile)) return false;
  check_and_show(profile, header.showing);
  return profile.warnings.empty();
}

std::vector<std::string> with_each_output(const std::vector<std::string>& files) {
  std::vector<std::string> seeds;
  for (std::uint8_t output = 0; output < output_count(); ++output) {
    seeds.push_back(bytes_of(ImportHeader{.showing = {.output = output}}) +
                    files[output % files.size()]);
  }
  return seeds;
}

// Unpacked.
std::string small_export(const std::string& name, const std::string& event = "") {
  ShopProfile shop;
  std::erase_if(shop.profile.samples, [index = 0](const Sample& sample) mutable {
    return sample.event != EventId{2} && index++ % 37 != 0 && sample.event != EventId{1};
  });
  shop.profile.spans = {
      {kSpanGcPause, "G1 Young", {}, {}, kSecond, kMillisecond, {{"heap_before", "9"}}},
      {kSpanDeoptimization, "shop.Cart.total", {}, {}, kSecond, 0, {}},
      {kSpanJvmSettings, "G1", {}, {}, 0, 0, {}}};
  View view;
  view.event = event;
  return std::string{must(InputFile::open(shop.save(name, view))).head()};
}

std::vector<std::string> jfr_seeds() {
  AsyncProfilerJfr file;
  file.set("event", "cpu");
  file.set("wall", "1000");
  file.set("jstackdepth", "3");
  file.sample({{"libjvm.so", "A::b(int)", "C++"}, {"a/B$$Lambda$1+0x12.34", "c", "Inlined"}},
              "STATE_DEFAULT");
  file.sample({{"", "unknown_Java", "Native"}}, "STATE_SLEEPING", 3);
  return with_each_output({small_export("all.jfr"), file.bytes() + file.bytes()});
}

std::vector<std::string> pprof_seeds() {
  return with_each_output({small_export("cpu.pb.gz"), small_export("alloc.pb.gz", "alloc"),
                           small_export("wall.pb.gz", "wall")});
}

std::vector<std::string> perf_script_seeds() {
  return with_each_output(
      {"# perf version : 6.1\n"
       "a b  1/2  [003] U 100.000000:   10000000 cpu-clock:pppH: \n"
       "\tffffffff8100013e vfs_read+0x76 ([kernel.kallsyms])\n"
       "\t    7f0000001000 La/B;::c->La/D$$Lambda$1/0x12;.e(I)V (/tmp/perf-1.map)\n"
       "\t    7f0000002000 int[] a.B.f(int, a.D[])+0x44 (/tmp/perf-1.map)\n"
       "\t            1303 int a::b<c>(void (*)()) const (inlined)\n  a.cpp:7\n"
       "\t            1130 _ZN1a1bEi@@V_1 (/a/libjvm.so)\n\n"
       "a  1/1  [001] 100.5: PERF_RECORD_LOST lost 25\n"
       "a  1/1  [001] 101.5: sched:sched_switch: prev_comm=a\n\t            1130 [unknown] (/a)\n",
       "               w  9222 31620.1:          1 page-faults:  ffffffff81793c7d f+0x1 (/a)\n",
       "\n\tffffffff816d92bd f\n\t            1130 g\n\nw  9222 \n\t            1130 g\n"});
}

}  // namespace

const FuzzTarget kJfrTarget{"jfr", jfr_seeds, run_import<ImportFormat::kJfr>};
const FuzzTarget kPprofTarget{"pprof", pprof_seeds, run_import<ImportFormat::kPprof>};
const FuzzTarget kPerfScriptTarget{"perf", perf_script_seeds,
                                   run_import<ImportFormat::kPerfScript>};

}  // namespace jvmbpf::test
