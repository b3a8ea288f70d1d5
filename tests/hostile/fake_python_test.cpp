#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "tests/hostile/bystanders.h"
#include "tests/hostile/mock.h"
#include "tests/support/must.h"
#include "tests/support/namespaces.h"
#include "tests/support/pythons.h"
#include "tests/support/skip.h"

namespace jvmbpf::test {
namespace {

TEST(HostilePython, WithAHundredFramesThatAreSlowToNameCostsOthersNoSample) {
  REQUIRE_BPF();
  IN_OWN_NAMESPACES();
  const Child job = start_ready(python_job({kDebianPython}, {"long_tables"}));
  job.wait_for_output("deep");
  const Bystanders bystanders;

  Recorder recorder{{"-a", "-d", "3", "-F", "199"}};
  expect_end_on_time(recorder, 3 * kSecond);
  bystanders.expect_right_stacks(recorder);
  const Stacks python = recorder.stacks().rooted_at("python3");
  EXPECT_SHARE(python.with("[python]"), python, 50);
}

TEST(HostilePython, HasOnlyAFewOfItsManyFilesOpenedBeforeItIsSampled) {
  REQUIRE_BPF();
  IN_OWN_NAMESPACES();
  const TempDir folder;
  const std::string library = must(read_file(workloads_dir() + "/libplugin.so"));
  const Mock hoarder{
      "python3", [&](Mock::Shared& shared) {
        shared.ready = true;
        while (!shared.ordered) ::usleep(10'000);
        for (; shared.count < 500; ++shared.count)
          map_as_code(folder.write("python3-" + std::to_string(shared.count), library));
        sleep_for_ever(shared);
      }};
  Recorder recorder{{"-a", "-e", "syscalls:sys_enter_getppid"}};
  hoarder.shared().ordered = true;
  wait_until([&] { return hoarder.shared().count == 500; }, "its files");
  const auto open_files = [&] {
    return std::ranges::count_if(
        std::filesystem::directory_iterator{proc_path(recorder.child().pid(), "fd")},
        [](const auto& each) {
          std::error_code has_gone;
          return std::filesystem::read_symlink(each, has_gone)
              .filename()
              .string()
              .starts_with("python3-");
        });
  };
  wait_until([&] { return open_files() > 0; }, "a look at them");
  ::usleep(500'000);
  EXPECT_LT(open_files(), 50);
  recorder.stop();
}

}  // namespace
}  // namespace jvmbpf::test
