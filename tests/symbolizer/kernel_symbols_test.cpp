#include "symbolizer/kernel/kernel_symbols.h"

#include <gtest/gtest.h>

#include <map>
#include <set>
#include <sstream>

#include "tests/support/child.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"
#include "userspace/system/kernel_names.h"

namespace jvmbpf::test {
namespace {

constexpr const char* kKallsyms =
    "ffffffff81000000 T _stext\n"
    "ffffffff81000000 T startup_64\n"
    "ffffffff810000f0 T __pfx_ksys_read\n"
    "ffffffff81000100 T ksys_read\n"
    "ffffffff81003000 T _etext\n"
    "ffffffff81004000 D jiffies\n"
    "ffffffffc0002000 t xfs_last\t[xfs]\n"
    "ffffffffc0000000 t xfs_first\t[xfs]\n"
    "ffffffffc0100000 t bpf_prog_0123_filter\t[bpf]\n";

class KernelNames : public testing::Test {
 protected:
  std::string at(std::uint64_t address) {
    const Frame frame = frames_[symbols_.frame_at(VirtAddr{address})];
    EXPECT_EQ(frame.kind, FrameKind::kKernel);
    EXPECT_EQ(frame.flags == kFrameUnnamed, frame.name == "[kernel]");
    return std::string{frame.name} + (frame.module.empty() ? "" : " in ") +
           std::string{frame.module};
  }

  TempDir directory_;
  FrameTable frames_;
  KernelSymbols symbols_{frames_, nullptr, directory_.write("kallsyms", kKallsyms)};
};

TEST_F(KernelNames, CoverTheKernelModulesAndPrograms) {
  EXPECT_EQ(at(0xffffffff81000010), "startup_64");
  EXPECT_EQ(at(0xffffffff81002fff), "ksys_read");
  EXPECT_EQ(at(0xffffffffc0001fff), "xfs_first in xfs");
  EXPECT_EQ(at(0xffffffffc0002010), "xfs_last in xfs");
  EXPECT_EQ(at(0xffffffffc0100010), "bpf_prog_0123_filter in bpf");
  EXPECT_FALSE(symbols_.hidden());
}

TEST_F(KernelNames, AreNotStretchedOverGaps) {
  for (const std::uint64_t address :
       {0x1000UL, 0xffffffff81003000, 0xffffffff81004008, 0xffffffffc0050000, 0xffffffffc0200000}) {
    EXPECT_EQ(at(address), "[kernel]");
  }
}

TEST_F(KernelNames, ComeForAModuleLoadedLater) {
  EXPECT_EQ(at(0xffffffffc0050000), "[kernel]");
  directory_.write("kallsyms", std::string{kKallsyms} + "ffffffffc0050000 t tun_get\t[tun]\n");
  wait_until([&] { return at(0xffffffffc0050000) == "tun_get in tun"; }, "the module's name");
}

TEST_F(KernelNames, FollowAProgramThatTakesAnothersPlace) {
  EXPECT_EQ(at(0xffffffffc0100010), "bpf_prog_0123_filter in bpf");
  symbols_.add_code(VirtAddr{0xffffffffc0100000}, 64, "bpf_prog_4567_next");
  EXPECT_EQ(at(0xffffffffc0100010), "bpf_prog_4567_next in bpf");
}

TEST_F(KernelNames, AreAbsentWhenAddressesAreHidden) {
  directory_.write("kallsyms", "0000000000000000 T _stext\n0000000000000000 T ksys_read\n");
  EXPECT_EQ(at(0xffffffff81000100), "[kernel]");
  EXPECT_TRUE(symbols_.hidden());
}

TEST_F(KernelNames, ComeFromTheKernelsAnswersIfItGivesAny) {
  const std::map<std::uint64_t, std::string> answers{{1, "bpf_prog_alloc"},
                                                     {2, "xfs_first [xfs]"},
                                                     {3, "bpf_prog_0123456789abcdef_filter"},
                                                     {4, "0x4"}};
  symbols_ = KernelSymbols{frames_, [&](std::uint64_t address) { return answers.at(address); }};
  EXPECT_EQ(at(1), "bpf_prog_alloc");
  EXPECT_EQ(at(2), "xfs_first in xfs");
  EXPECT_EQ(at(3), "bpf_prog_0123456789abcdef_filter in bpf");
  EXPECT_EQ(at(4), "[kernel]");
}

TEST_F(KernelNames, ComeFromTheRunningKernel) {
  REQUIRE_ROOT();
  const auto line = output_of({"grep", "-m1", " T tcp_sendmsg$", "/proc/kallsyms"});
  symbols_ = KernelSymbols{frames_, nullptr};
  EXPECT_EQ(at(std::stoull(line, nullptr, 16) + 8), "tcp_sendmsg");
}

TEST_F(KernelNames, AskedForAreThoseThatAreListed) {
  REQUIRE_BPF();
  const auto ask = open_kernel_names();
  SKIP_UNLESS(ask != nullptr, "needs Linux 5.15");
  symbols_ = KernelSymbols{frames_, ask, "/nowhere"};
  std::map<std::uint64_t, std::set<std::string>> aliases;
  std::istringstream lines{output_of({"grep", "-E", "^f.* [tTwW] [^[]*$", "/proc/kallsyms"})};
  for (std::string address, type, name; lines >> address >> type >> name;) {
    aliases[std::stoull(address, nullptr, 16)].insert(name);
  }
  int functions = 0;
  for (const auto& [address, names] : aliases) {
    if (!names.begin()->starts_with("tcp_") && !names.begin()->starts_with("vfs_")) continue;
    EXPECT_EQ(names.count(at(address + 1)), 1U) << *names.begin();
    ++functions;
  }
  EXPECT_GT(functions, 100);
  EXPECT_EQ(at(0x1000), "[kernel]");
}

}  // namespace
}  // namespace jvmbpf::test
