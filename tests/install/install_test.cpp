// What `cmake --install` and tools/package give to users.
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
  const TempDir prefix, packages, tarball, deb, rpm, source;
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
  EXPECT_EQ(output_of({"dpkg-deb", "--field", package, "Depends"}), "\n");
  // In a root with no shell, so without its scripts.
  output_of({"rpm", "--install", "--noscripts", "--nodeps", "--root", rpm.path(),
             only_file_in(packages.path(), ".rpm")});
  expect_complete_install(rpm / "usr", "/usr");
  for (const std::string& program :
       {tarball / "bin/jvmbpf", deb / "usr/bin/jvmbpf", rpm / "usr/bin/jvmbpf"}) {
    output_of({"cmp", program, jvmbpf_program()});
  }

  // The LGPL's relinking needs all that the build reads.
  output_of({"tar", "-xf", tarball / "share/doc/jvmbpf/source.tar.gz", "-C", source.path()});
  output_of({"cmake", "-G", "Ninja", "-S", source / "jvmbpf", "-B", source / "build",
             "-DJVMBPF_STATIC=OFF"});
}

TEST(Install, TheProgramNeedsNoLibrary) {
  SKIP_UNLESS(is_static_build(), "needs a release build");
  EXPECT_THAT(
      output_of({"objdump", "-p", jvmbpf_program()}),
      testing::AllOf(HasSubstr("RELRO"), testing::Not(testing::ContainsRegex("NEEDED|INTERP"))));
}

// The program in a root that has only the kernel's file systems, what `more` adds, and `results` as
// /tmp.
Command in_bare_root(const Command& more, const TempDir& results) {
  return Command{"bwrap",          "--die-with-parent",
                 "--cap-add",      "ALL",
                 "--bind",         "/proc",
                 "/proc",          "--ro-bind",
                 "/sys",           "/sys",
                 "--dev",          "/dev",
                 "--bind",         results.path(),
                 "/tmp",           "--chdir",
                 "/tmp",           "--ro-bind",
                 jvmbpf_program(), "/jvmbpf"} +
         more + Command{"/jvmbpf"};
}

void expect_split_workload(const std::string& file) {
  const Stacks working = stacks_of(file, {"-e", "cpu"}).with("workloads.Split.step");
  EXPECT_GE(working.total(), 20);
  EXPECT_SHARE(working.complete().with_in_order({"java.lang.Thread.run", "*Split.step"}), working,
               98);
}

TEST(Install, ItProfilesAJvmThatItStartsUnderGlibc2_17) {
  const std::string libraries = "/opt/old-glibc/x86_64-conda-linux-gnu/sysroot/lib64";
  SKIP_UNLESS(is_static_build() && exists(libraries + "/libc-2.17.so") && exists("/opt/jdks/11"),
              "needs a release build, and the old glibc and the JDK 11 that .ci/run installs");
  REQUIRE_BPF();
  const TempDir results;
  const Command jvm = java_workload(*find_jdk(11), "split,allocate", {}, "/app") + Command{"3"};
  output_of(in_bare_root({"--ro-bind", libraries, "/lib64", "--ro-bind", "/opt/jdks/11",
                          "/opt/jdks/11", "--ro-bind", workloads_dir(), "/app"},
                         results) +
            Command{"record", "-e", "cpu", "-e", "alloc", "--"} + jvm);
  expect_split_workload(results / "jvmbpf.data");
  // The agent needs no later glibc either.
  EXPECT_GT(
      stacks_of(results / "jvmbpf.data", {"-e", "alloc"}).with("workloads.Allocate.step").total(),
      0);
}

TEST(Install, ItProfilesAJvmFromARootWithOnlyMusl) {
  SKIP_UNLESS(is_static_build(), "needs a release build");
  REQUIRE_BPF();
  const TempDir results;
  const Child jvm = start_ready(java_workload(default_jdk(), "split"));
  const Command program =
      in_bare_root({"--ro-bind", "/lib/ld-musl-x86_64.so.1", "/lib/ld-musl-x86_64.so.1"}, results);
  output_of(program + Command{"record", "-F", "199", "-d", "1", "-p", jvm.pid_text()});
  expect_split_workload(results / "jvmbpf.data");
  EXPECT_THAT(output_of(program + Command{"report"}), HasSubstr("workloads.Split."));
}

}  // namespace
}  // namespace jvmbpf::test
