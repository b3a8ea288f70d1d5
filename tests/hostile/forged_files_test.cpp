#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/file.h"
#include "symbolizer/elf/debug_files.h"
#include "symbolizer/jit/perf_map_file.h"
#include "tests/hostile/mock.h"
#include "tests/support/child.h"
#include "tests/support/must.h"
#include "tests/support/namespaces.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"
#include "userspace/tracker/mapped_files.h"

namespace jvmbpf::test {
namespace {

// Which processes get the same tables and names for the library that each has mapped.
class SharedCode : public testing::Test {
 protected:
  void SetUp() override { REQUIRE_ROOT(); }

  // `arrange` runs in a process that has a mount namespace of its own, and maps the library.
  std::shared_ptr<MappedFile> seen_after(const std::function<void()>& arrange) {
    const Mock process{"mapper", [&](Mock::Shared& shared) {
                         mount_private_tmpfs(scratch_.path());
                         arrange();
                         map_as_code(library_);
                         sleep_for_ever(shared);
                       }};
    for (const MappedRange& range : must(read_executable_maps(process.pid()))) {
      if (range.path == library_) return files_.open(process.pid(), raw(process.pid()), range);
    }
    throw std::runtime_error("it has not mapped " + library_);
  }

  void mount_overlay() const {
    const std::string layers = "lowerdir=" + folder_.path() + ":" + scratch_.path();
    if (::mount("overlay", folder_.path().c_str(), "overlay", MS_RDONLY, layers.c_str()) != 0) {
      throw_errno("cannot mount an overlay");
    }
  }

  TempDir folder_, scratch_;
  std::string bytes_ = must(read_file(workloads_dir() + "/libplugin.so"));
  std::string library_ = folder_.write("libplugin.so", bytes_);
  MappedFiles files_;
};

TEST_F(SharedCode, IsOneForContainersOfOneImage) {
  const auto first = seen_after([&] { mount_overlay(); });
  EXPECT_EQ(first->kind, MappedFile::Kind::kElf);
  EXPECT_EQ(seen_after([&] { mount_overlay(); }), first);
}

TEST_F(SharedCode, IsNotTakenFromAForgeryWithTheSameBuildIdSizeOwnerAndPath) {
  const auto forged = seen_after([&] {
    const auto modified = std::filesystem::last_write_time(library_);
    mount_private_tmpfs(folder_.path());
    write_file(library_, bytes_.replace(bytes_.find("plugin_leaf"), 6, "forged"));
    std::filesystem::last_write_time(library_, modified);
  });
  const auto real = seen_after([] {});
  EXPECT_EQ(must(forged->open_elf()).build_id(), must(real->open_elf()).build_id());
  EXPECT_EQ(must(read_all(real->duplicate_fd())), bytes_);
}

TEST_F(SharedCode, IsNotNamedByTheDebugFilesOfAnotherRoot) {
  SKIP_UNLESS(exists("/usr/lib/debug"), "needs libc6-dbg");
  const std::string id = must(ElfFile::open(must(open_regular(library_)))).build_id();
  const auto with_debug_file = seen_after([&] {
    mount_private_tmpfs("/usr/lib/debug");
    const std::string folder = "/usr/lib/debug/.build-id/" + id.substr(0, 2);
    std::filesystem::create_directories(folder);
    write_file(folder + "/" + id.substr(2) + ".debug", bytes_);
  });
  EXPECT_NE(with_debug_file->root, nullptr);
  EXPECT_EQ(seen_after([] {})->root, nullptr);
}

TEST(DebugFileBesideAProgram, IsNotTakenFromAnotherUser) {
  REQUIRE_ROOT();
  const TempDir folder;
  const std::string debug = folder / "plugin.debug", library = folder / "libplugin.so";
  output_of({"objcopy", "--only-keep-debug", workloads_dir() + "/libplugin.so", debug});
  output_of({"objcopy", "-S", "--add-gnu-debuglink=" + debug, workloads_dir() + "/libplugin.so",
             library});
  const auto is_found = [&] {
    return find_debug_files(must(ElfFile::open(must(open_regular(library)))), library, Fd{})
        .main.has_value();
  };
  EXPECT_TRUE(is_found());
  ASSERT_EQ(::chown(debug.c_str(), kMockUser, kMockUser), 0);
  EXPECT_FALSE(is_found());
  ASSERT_EQ(::chown(library.c_str(), kMockUser, kMockUser), 0);
  EXPECT_TRUE(is_found());
}

TEST(PerfMapOfRoot, IsUsedOnlyIfTheProcessCouldReadIt) {
  REQUIRE_ROOT();
  const TempDir root;
  const std::string map = root.write("tmp/perf-1.map", "1 1 name\n");
  for (const mode_t mode : {0644, 0640}) {
    ::chmod(map.c_str(), mode);
    const auto file = open_perf_map_file(must(open_directory(root.path())), Pid{1}, kMockUser);
    EXPECT_EQ(static_cast<bool>(file), mode == 0644);
  }
}

TEST(FileOfAUser, IsNeverOneOfTheKernels) {
  const Fd root = must(open_directory("/"));
  for (const char* path : {"/proc/version", "/sys/devices/system/cpu/online"}) {
    ASSERT_TRUE(read_file(path));
    const auto file = open_in_root(root, path);
    ASSERT_FALSE(file);
    EXPECT_THAT(file.error().message(), testing::HasSubstr("one of the kernel's"));
  }
}

}  // namespace
}  // namespace jvmbpf::test
