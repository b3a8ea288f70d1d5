#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "base/file.h"
#include "base/found_file.h"
#include "base/memory.h"
#include "base/own_cost.h"
#include "base/stand_in.h"
#include "base/thread_work.h"
#include "tests/hostile/bystanders.h"
#include "tests/hostile/fuse_server.h"
#include "tests/support/must.h"
#include "tests/support/namespaces.h"
#include "tests/support/skip.h"
#include "userspace/system/mapping_counts.h"
#include "userspace/system/procfs.h"

#define REQUIRE_FUSE() SKIP_UNLESS(::access("/dev/fuse", W_OK) == 0, "needs /dev/fuse")

namespace jvmbpf::test {
namespace {

std::string bytes_of_native_workload() { return must(read_file(native_workload("spin")[0])); }

// Whoever reads that page next has to wait for the server. Null maps it anywhere.
void* map_unread_page(const std::string& path, const void* over = nullptr) {
  const auto page =
      reinterpret_cast<std::uintptr_t>(over) & -static_cast<std::uintptr_t>(::getpagesize());
  // Never closed, as that would wait too.
  void* address = ::mmap(reinterpret_cast<void*>(page), 1, PROT_READ,
                         MAP_PRIVATE | (over != nullptr ? MAP_FIXED : 0),
                         must(open_read_only(path)).release(), 0);
  if (address == MAP_FAILED) throw_errno("cannot map", path);
  return address;
}

// One thread waits for the page while it holds the process's mappings, and one waits to change
// them.
void lock_own_mappings(const void* unread_page, Mock::Shared& shared) {
  const auto when_ordered = [&shared](std::function<void()> act) {
    std::thread{[&shared, act] {
      while (!shared.ordered) ::usleep(1000);
      act();
    }}.detach();
  };
  when_ordered([unread_page, memory = must(open_read_only("/proc/self/mem")).release()] {
    char byte = 0;
    ::_exit(static_cast<int>(::pread(memory, &byte, 1, reinterpret_cast<off_t>(unread_page))));
  });
  when_ordered([] {
    for (;; ::usleep(1000)) {
      ::munmap(::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    }
  });
}

TEST(StuckFuse, NeitherDelaysTheEndNorSpoilsTheStacksOfOthers) {
  REQUIRE_BPF();
  REQUIRE_FUSE();
  IN_OWN_NAMESPACES();
  const FuseServer fuse{bytes_of_native_workload()};
  const Child program = start_ready({fuse.path() + "/on_fuse", "spin", "600"});
  program.wait_for_cpu(50 * kMillisecond);  // It has all the pages that it needs.
  const Mock memory{"memory", [&](Mock::Shared& shared) {
                      map_unread_page(fuse.path() + "/a", pose_as_a_started_jvm());
                      run_generated_code(shared);
                    }};
  const Mock arguments{"arguments", [&](Mock::Shared& shared) {
                         pose_as_a_started_jvm();
                         map_unread_page(fuse.path() + "/b", program_invocation_name);
                         run_generated_code(shared);
                       }};
  const Mock tmp{"tmp", [&](Mock::Shared& shared) {
                   if (::unshare(CLONE_NEWNS) != 0 ||
                       ::mount(fuse.path().c_str(), "/tmp", nullptr, MS_BIND, nullptr) != 0) {
                     throw_errno("mount");
                   }
                   run_generated_code(shared);
                 }};
  const Mock locked{"locked", [&](Mock::Shared& shared) {
                      lock_own_mappings(map_unread_page(fuse.path() + "/c"), shared);
                      run_generated_code(shared);
                    }};
  const Bystanders bystanders;
  const std::vector stuck{program.pid(), memory.pid(), arguments.pid(), tmp.pid(), locked.pid()};
  // The recorder first sees them once the server hangs, and knows the others by then.
  for (const Pid pid : stuck) {
    ::kill(static_cast<pid_t>(pid), SIGSTOP);
    ASSERT_GT(::waitpid(static_cast<pid_t>(pid), nullptr, WUNTRACED), 0);
  }
  Recorder recorder{{"-a", "-F", "499"}};
  const absl::Cleanup release_all = [&] { fuse.end(); };
  bystanders.wait_for_cpu(kSecond / 2);
  fuse.hang();
  locked.shared().ordered = true;
  for (const Pid pid : stuck) ::kill(static_cast<pid_t>(pid), SIGCONT);
  bystanders.wait_for_cpu(kSecond);
  EXPECT_GT(fuse.unanswered(), 0U);

  recorder.child().signal(SIGINT);
  expect_end_on_time(recorder, 0);
  const RecordingFacts facts = recorder.facts();

  bystanders.expect_right_stacks(recorder);
  for (const Pid pid : stuck) EXPECT_GT(facts.process(pid).samples, 0);
  EXPECT_THAT(facts.json, testing::HasSubstr("file system did not answer"));
}

// Each errand puts a stand-in to sleep once.
std::uint64_t errands_of(const Child& recorder) {
  std::uint64_t count = 0;
  for (const Pid pid : all_pids()) {
    const auto status = read_file(proc_path(pid, "status"));
    if (status && status->starts_with("Name:\tjvmbpf-reads") &&
        number_after(*status, "PPid:") == raw(recorder.pid())) {
      count += number_after(*status, "voluntary_ctxt_switches:").value_or(0);
    }
  }
  return count;
}

TEST(UnusedFuse, LeavesAJvmsMemoryToBeReadDirectly) {
  REQUIRE_BPF();
  REQUIRE_FUSE();
  IN_OWN_NAMESPACES();
  const FuseServer fuse{"served"};
  const Child jvm = start_ready(java_workload(default_jdk(), "javac"));
  Recorder recorder{{"-p", jvm.pid_text(), "-F", "999", "--java", "outside"}};
  jvm.wait_for_cpu(kSecond);
  const std::string io = must(read_file(proc_path(recorder.child().pid(), "io")));
  const std::uint64_t errands = errands_of(recorder.child());
  recorder.stop();
  std::cout << errands << " errands, " << *number_after(io, "syscr:") << " reads\n";
  EXPECT_GT(errands, 0U);
  EXPECT_LT(errands, *number_after(io, "syscr:") / 10);
}

// The process is read directly at first, and then has a page of the server's where we look next.
TEST(StuckFuse, MappedLaterDoesNotHangReadsOfMemory) {
  REQUIRE_BPF();
  REQUIRE_FUSE();
  IN_OWN_NAMESPACES();
  use_mapping_counter(count_mappings_off_disk);
  const FuseServer fuse{"served"};
  const TempDir empty, overlay;
  const std::string layers = "lowerdir=" + empty.path() + ":" + fuse.path();
  ASSERT_EQ(::mount("overlay", overlay.path().c_str(), "overlay", MS_RDONLY, layers.c_str()), 0);
  const absl::Cleanup unmount = [&] { ::umount2(overlay.path().c_str(), MNT_DETACH); };
  alignas(65536) static char page[2 * 65536] = "own";
  const Mock process{"late", [&](Mock::Shared& shared) {
                       for (shared.ready = true; !shared.ordered;) ::usleep(1000);
                       map_unread_page(overlay / "file", page);
                       ++shared.count;
                       sleep_for_ever(shared);
                     }};
  const absl::Cleanup release_all = [&] { fuse.end(); };
  const auto memory = must(ProcessMemory::open(process.pid()));
  const auto address = reinterpret_cast<std::uint64_t>(page);
  const auto helpers_time = [] { return own_cpu_time() - now(CLOCK_PROCESS_CPUTIME_ID); };
  for (int i = 0; i < 2000; ++i) ASSERT_EQ(memory.get<char>(address), 'o');
  const Nanos before = helpers_time();
  EXPECT_GT(before, 100 * kMicrosecond);
  for (int i = 0; i < 20'000; ++i) ASSERT_EQ(memory.get<char>(address), 'o');
  EXPECT_LT(helpers_time() - before, 10 * kMillisecond);

  process.shared().ordered = true;
  wait_until([&] { return process.shared().count != 0; }, "the mapping");
  // Enough for it to look at the mappings again.
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(memory.get<char>(address + sizeof(page) - 1));
  fuse.hang();
  EXPECT_EQ(memory.get<char>(address), std::nullopt);
  EXPECT_EQ(hung_errands(), 1U);
}

TEST(WorkingFuse, HoldsAProgramWhoseStacksAreRight) {
  REQUIRE_BPF();
  REQUIRE_FUSE();
  IN_OWN_NAMESPACES();
  const FuseServer fuse{bytes_of_native_workload()};
  const Child program = start_ready({fuse.path() + "/on_fuse", "spin", "600"});
  const Stacks stacks = record_cpu_time(program, 300 * kMillisecond, {"-F", "999"}).stacks();
  EXPECT_SHARE(stacks.complete().with_in_order({"main", "run_spin", "middle", "leaf"}), stacks, 90);
}

TEST(StalledFuse, HoldsAProgramThatIsReadOnceItAnswersAgain) {
  REQUIRE_BPF();
  REQUIRE_FUSE();
  IN_OWN_NAMESPACES();
  const FuseServer fuse{bytes_of_native_workload()};
  const Child program = start_ready({fuse.path() + "/on_fuse", "spin", "600"});
  program.wait_for_cpu(50 * kMillisecond);
  program.signal(SIGSTOP);
  // Before the recorder starts, since it reads its target's program at once.
  ::kill(static_cast<pid_t>(fuse.pid()), SIGSTOP);
  Recorder recorder{{"-p", program.pid_text(), "-F", "499"}};
  program.signal(SIGCONT);
  recorder.child().wait_for(
      [&] { return recorder.facts().json.find("did not answer") != std::string::npos; }, "a hang");
  EXPECT_EQ(recorder.stacks().with("run_spin").total(), 0);

  ::kill(static_cast<pid_t>(fuse.pid()), SIGCONT);
  program.signal(SIGSTOP);
  ::sleep(10);  // That long, a file system is left alone.
  program.signal(SIGCONT);
  recorder.child().wait_for(
      [&] { return recorder.stacks().complete().with("run_spin").total() > 0; }, "whole stacks");
  recorder.stop();
}

TEST(FuseFile, IsCopiedButNeverOpenedEvenBehindAnOverlay) {
  REQUIRE_ROOT();
  REQUIRE_FUSE();
  IN_OWN_NAMESPACES();
  const FuseServer fuse{"served"};
  const TempDir empty, overlay;
  const std::string layers = "lowerdir=" + empty.path() + ":" + fuse.path();
  ASSERT_EQ(::mount("overlay", overlay.path().c_str(), "overlay", MS_RDONLY, layers.c_str()), 0);
  const absl::Cleanup unmount = [&] { ::umount2(overlay.path().c_str(), MNT_DETACH); };
  for (const std::string& path : {fuse.path() + "/file", overlay / "file"}) {
    const FoundFile file = must(FoundFile::at(path));
    EXPECT_FALSE(file.open()) << path;
    EXPECT_FALSE(file.open_or_copy(5));
    EXPECT_EQ(must(read_all(must(file.open_or_copy(6)))), "served");
  }
}

TEST(FuseFile, ThatHasHungIsNotAskedAgain) {
  REQUIRE_ROOT();
  REQUIRE_FUSE();
  IN_OWN_NAMESPACES();
  const FuseServer fuse{"served"};
  const FoundFile first = must(FoundFile::at(fuse.path() + "/first"));
  const FoundFile second = must(FoundFile::at(fuse.path() + "/second"));
  fuse.hang();
  for (const FoundFile* file : {&first, &second, &first}) {
    EXPECT_EQ(file->read(100).error().code(), ETIMEDOUT);
  }
  EXPECT_EQ(hung_errands(), 1U);
  EXPECT_TRUE(read_file(proc_path(static_cast<Pid>(::getpid()), "maps")));
}

TEST(FuseFile, HangsOfOneProcessBarOnlyThatProcess) {
  REQUIRE_ROOT();
  REQUIRE_FUSE();
  IN_OWN_NAMESPACES();
  const FuseServer fuse{"served"};
  fuse.hang();
  thread_work.process = Pid{1};
  for (int name = 0; name < 300; ++name) {
    EXPECT_FALSE(FoundFile::at(fuse.path() + "/" + std::to_string(name)));
  }
  EXPECT_EQ(hung_errands(), 3U);
  thread_work.process = Pid{2};
  EXPECT_TRUE(FoundFile::at(native_workload("spin")[0]));
}

}  // namespace
}  // namespace jvmbpf::test
