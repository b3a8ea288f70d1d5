// What `cmake --install` and tools/package give to users.
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "base/file.h"
#include "tests/e2e/live.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

using testing::HasSubstr;

void expect_complete_install(const std::string& root, const std::string& prefix) {
  const auto text = [&](const std::string& path) {
    return output_of({"sh", "-c", "zcat -f $0", root + path});  // The shell expands a *.
  };
  EXPECT_THAT(output_of({root + "/bin/jvmbpf", "--version"}),
              testing::MatchesRegex("jvmbpf [0-9.]+ \\(recording format [0-9]+\\)\n"));
  EXPECT_THAT(text("/share/man/man1/jvmbpf.1*"), HasSubstr(".SH JVMBPF RECORD"));
  EXPECT_THAT(text("/share/bash-completion/completions/jvmbpf"), HasSubstr("complete -o default"));
  EXPECT_THAT(text("/share/zsh/*/_jvmbpf"), testing::StartsWith("#compdef jvmbpf"));
  EXPECT_THAT(text("/lib/systemd/system/jvmbpf.service"),
              HasSubstr("\nExecStart=" + prefix + "/bin/jvmbpf watch"));
  EXPECT_THAT(text("/share/doc/jvmbpf/LICENSE"), HasSubstr("Apache License"));
  EXPECT_THAT(text("/share/doc/jvmbpf/NOTICE"), HasSubstr("INRIA"));
  const std::string libraries = text("/share/doc/jvmbpf/LIBRARIES");
  EXPECT_THAT(libraries, HasSubstr("\nelfutils (= "));
  EXPECT_THAT(libraries, HasSubstr("GNU LESSER GENERAL PUBLIC LICENSE"));
}

std::string only_file_in(const std::string& folder, std::string_view ending) {
  for (const auto& entry : std::filesystem::directory_iterator{folder}) {
    if (entry.path().string().ends_with(ending)) return entry.path();
  }
  throw std::runtime_error("no " + std::string{ending} + " in " + folder);
}

bool is_static_build() {
  return must(read_file(build_path("CMakeCache.txt"))).find("\nJVMBPF_STATIC:BOOL=ON") !=
         std::string::npos;
}

// One test, since two installs from one build folder can't run at once.
TEST(Install, EachWayCarriesTheManualCompletionsUnitAndLicences) {
  SKIP_UNLESS(is_static_build(), "needs a release build");
  const TempDir prefix, packages, tarball, deb, source;
  output_of({"cmake", "--install", build_path(""), "--prefix", prefix.path()});
  expect_complete_install(prefix.path(), prefix.path());

  output_of(
      {"env", "JVMBPF_BUILD=" + build_path(""), source_path("tools/package"), packages.path()});
  output_of({"tar", "-xf", only_file_in(packages.path(), ".tar.gz"), "-C", tarball.path(),
             "--strip-components=1"});
  expect_complete_install(tarball.path(), "/usr/local");
  const std::string package = only_file_in(packages.path(), ".deb");
  output_of({"dpkg-deb", "--extract", package, deb.path()});
  expect_complete_install(deb / "usr", "/usr");
  EXPECT_TRUE(exists(deb / "etc/jvmbpf.toml"));
  EXPECT_THAT(output_of({"dpkg-deb", "--field", package, "Depends"}),
              testing::MatchesRegex("libc6 \\(>= 2\\.[0-9]+\\)\n"));

  // The LGPL's relinking needs all that the build reads.
  output_of({"tar", "-xf", tarball / "share/doc/jvmbpf/source.tar.gz", "-C", source.path()});
  output_of({"cmake", "-G", "Ninja", "-S", source / "jvmbpf", "-B", source / "build",
             "-DJVMBPF_STATIC=OFF"});
}

TEST(Install, TheProgramNeedsNoLibraryButGlibc) {
  SKIP_UNLESS(is_static_build(), "needs a release build");
  const std::vector<std::string> needed = absl::StrSplit(
      output_of({"sh", "-c", "objdump -p $0 | awk '/NEEDED/ { print $2 }'", jvmbpf_program()}),
      '\n', absl::SkipEmpty());
  EXPECT_THAT(needed, testing::Contains("libc.so.6"));
  EXPECT_THAT(needed, testing::Each(testing::MatchesRegex("lib[cm]\\.so\\.6|ld-linux.*")));
}

}  // namespace
}  // namespace jvmbpf::test
