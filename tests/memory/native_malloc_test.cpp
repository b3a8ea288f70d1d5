#include <gmock/gmock.h>

#include "base/file.h"
#include "tests/memory/allocators.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

Stacks allocated_by(const Command& workload, const std::string& event, int blocks) {
  const Child program = start_ready(workload);
  Recorder recorder{{"-p", program.pid_text(), "-e", event}};
  program.send_line(std::to_string(blocks));
  program.wait_for_output("done");
  EXPECT_THAT(recorder.stop().out, testing::Not(testing::HasSubstr("the agent")));
  return Stacks::parse(run_jvmbpf({"report", recorder.file(), "-f", "folded"}).out);
}

// Blocks above `every` are all sampled, so a call that was counted twice or missed shows.
void expect_each_call_once(const Command& workload) {
  const Stacks stacks = allocated_by(workload, "malloc,every=1k", 50);
  for (const std::string function :
       {"malloc", "calloc", "realloc", "aligned_alloc", "memalign", "posix_memalign"}) {
    EXPECT_EQ(stacks.with_in_order({"main", "by_" + function}).total(), 50 * 10'000)
        << function << " in " << testing::PrintToString(workload) << stacks;
  }
}

std::string malloc_workload() { return workloads_dir() + "/malloc_workload"; }

TEST(NativeMalloc, CountsEachFunctionOfEachAllocator) {
  REQUIRE_BPF();
  for (const char* allocator : {"libc.so.6", kJemalloc, kTcmalloc}) {
    expect_each_call_once(with_allocator(allocator, {malloc_workload()}));
  }
}

TEST(NativeMalloc, CountsEachFunctionOfMusl) {
  REQUIRE_BPF();
  SKIP_UNLESS(on_path("musl-gcc"), "musl-gcc is not installed");
  const TempDir folder;
  output_of({"musl-gcc", "-fno-builtin", "-I", source_path(""), "-o", folder / "workload",
             source_path("tests/workloads/native/malloc_workload.c")});
  expect_each_call_once({folder / "workload"});
}

TEST(NativeMalloc, SampledTotalIsUnbiased) {
  REQUIRE_BPF();
  constexpr double kBytes = 6 * 4000 * 10'000.0;  // 3,700 samples, so 10% is six deviations.
  const Stacks stacks = allocated_by({malloc_workload()}, "malloc,every=64k", 4000);
  EXPECT_NEAR(static_cast<double>(stacks.total()), kBytes, kBytes / 10);
  EXPECT_SHARE(stacks.complete(), stacks, 99);
}

TEST(NativeMalloc, IsDetachedFromAProgramThatOnlyAllocates) {
  REQUIRE_BPF();
  const Child program = start_ready({malloc_workload()});
  Recorder recorder{{"-p", program.pid_text(), "-e", "malloc"}};
  program.send_line("1000000000");
  program.wait_for(
      [&] { return recorder.facts().json.find("outside JVMs was detached") != std::string::npos; },
      "the guard");
  EXPECT_EQ(recorder.stop().status, 0);
}

// Debian has no JVM for musl, so the agent's hooks are built into a library of their own.
TEST(MallocHooks, WorkUnderMusl) {
  SKIP_UNLESS(on_path("musl-gcc"), "musl-gcc is not installed");
  const TempDir folder;
  const std::string shim = folder.write("shim.cpp", R"(
    #include <dlfcn.h>
    #include "jvm-agent/allocation_hooks.cpp"
    #include "jvm-agent/import_table.cpp"
    using namespace jvmbpf::agent;
    std::int64_t jvmbpf::agent::monotonic_time() { return 1; }
    extern "C" unsigned hook(int on) {
      const auto family = allocation_hooks();
      for (ImportHook& each : family) each.original = dlsym(RTLD_DEFAULT, each.name);
      track_frees(on);
      (on ? install_hooks : remove_hooks)(family);
      set_sampling_interval(1000);
      return samples_since_last_asked();
    })");
  const std::string program = folder.write("program.c", R"(
    #include <stdio.h>
    #include <stdlib.h>
    unsigned hook(int on);
    int main(void) {
      for (int on = 1; on >= 0; --on) {
        hook(on);
        for (int i = 0; i < 100; ++i) free(realloc(malloc(5000), 900000)), free(calloc(5000, 1));
        printf("%u ", hook(on));
      }
    })");
  output_of({"c++", "-std=c++20", "-O1", "-shared", "-fPIC", "-nostdlib", "-fno-exceptions",
             "-fno-stack-protector", "-U_FORTIFY_SOURCE", "-I", source_path(""), shim, "-o",
             folder / "libhooks.so"});
  output_of(
      {"musl-gcc", "-fno-builtin", program, folder / "libhooks.so", "-o", folder / "program"});
  EXPECT_EQ(output_of({folder / "program"}), "300 0 ");
}

}  // namespace
}  // namespace jvmbpf::test
