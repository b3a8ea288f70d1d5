#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>

#include "base/file.h"
#include "tests/support/must.h"
#include "tests/support/skip.h"
#include "tests/symbolizer/sample_program.h"

namespace jvmbpf::test {
namespace {

// A stripped library in an imitated container, and the debug file that was split from it.
class DebugFile : public testing::Test {
 protected:
  void build(const std::string& build_id) {
    library_ = compile_sample(root_, {"-g", "-Wl,--build-id=" + build_id});
    inlined_ = offset_of(library_, "in_inner");
    hidden_ = offset_of(library_, "hidden");
    output_of({"objcopy", "--only-keep-debug", library_, elsewhere_ / "sample.debug"});
    output_of({"objcopy", "-S", "--add-gnu-debuglink=" + elsewhere_ / "sample.debug", library_});
    debug_ = must(read_file(elsewhere_ / "sample.debug"));
  }

  [[nodiscard]] Named open() const { return Named{"/libsample.so", root_.path()}; }
  [[nodiscard]] bool has_debug_data(Named&& named) const {
    return named.name(hidden_) == "hidden" &&
           named.chain(inlined_) == std::vector<std::string>{"inner:3", "middle:5", "outer:8"};
  }

  TempDir root_, elsewhere_;
  std::string library_, debug_;
  FileOffset inlined_{}, hidden_{};
};

TEST_F(DebugFile, IsFoundByBuildIdInTheProcessRoot) {
  build("0xaabbccdd");
  EXPECT_FALSE(has_debug_data(open()));
  root_.write("usr/lib/debug/.build-id/aa/bbccdd.debug", debug_);
  EXPECT_TRUE(has_debug_data(open()));
}

TEST_F(DebugFile, IsFoundByItsLinkInEachUsualPlace) {
  build("none");
  for (const char* place : {"sample.debug", ".debug/sample.debug", "usr/lib/debug/sample.debug"}) {
    const std::string path = root_.write(place, debug_);
    EXPECT_TRUE(has_debug_data(open())) << place;
    ::unlink(path.c_str());
  }
}

TEST_F(DebugFile, IsRefusedWithAnotherChecksum) {
  build("none");
  root_.write("sample.debug", debug_ + "x");
  EXPECT_EQ(open().function(hidden_).flags, kFrameUnnamed);
}

TEST_F(DebugFile, IsRefusedWithAnotherBuildId) {
  build("0x11223344");
  root_.write("usr/lib/debug/.build-id/aa/bbccdd.debug", debug_);
  root_.write("sample.debug", debug_);
  build("0xaabbccdd");
  EXPECT_EQ(open().function(hidden_).flags, kFrameUnnamed);
}

TEST_F(DebugFile, IsNotReachedThroughAFifoOrALinkOutOfTheRoot) {
  build("0xaabbccdd");
  ASSERT_EQ(::mkfifo((root_ / "sample.debug").c_str(), 0600), 0);
  ASSERT_EQ(::symlink(elsewhere_.path().c_str(), (root_ / ".debug").c_str()), 0);
  EXPECT_EQ(open().function(hidden_).flags, kFrameUnnamed);
}

TEST_F(DebugFile, MayShareDwarfWithOthers) {
  SKIP_UNLESS(on_path("dwz"), "needs dwz");
  build("0xaabbccdd");
  output_of({"dwz", "-m", root_ / "common", "-M", "/common", root_.write("sample.debug", debug_),
             elsewhere_.write("copy", debug_)});
  EXPECT_TRUE(has_debug_data(open()));
  ::unlink((root_ / "common").c_str());
  EXPECT_THAT(open().chain(hidden_), testing::ElementsAre("hidden"));
}

TEST_F(DebugFile, MayBeCompressedIntoTheStrippedFile) {
  build("0xaabbccdd");
  output_of({"objcopy", "--strip-debug", elsewhere_ / "sample.debug", elsewhere_ / "mini"});
  output_of({"xz", elsewhere_ / "mini"});
  output_of({"objcopy", "--add-section", ".gnu_debugdata=" + elsewhere_ / "mini.xz", library_});
  EXPECT_EQ(open().name(hidden_), "hidden");

  ASSERT_EQ(::truncate(elsewhere_.write("bomb", debug_).c_str(), 40 << 20), 0);
  output_of({"xz", "-0", elsewhere_ / "bomb"});
  output_of({"objcopy", "--update-section", ".gnu_debugdata=" + elsewhere_ / "bomb.xz", library_});
  EXPECT_EQ(open().function(hidden_).flags, kFrameUnnamed);
}

// The test itself is the server, so naming goes on while a request waits for its answer.
class Debuginfod : public DebugFile {
 protected:
  void SetUp() override {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    ASSERT_EQ(::bind(listener_.get(), generic, size), 0);
    ASSERT_EQ(::listen(listener_.get(), 4), 0);
    ASSERT_EQ(::getsockname(listener_.get(), generic, &size), 0);
    const std::string url = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    ::setenv("DEBUGINFOD_URLS", url.c_str(), 1);
    ::setenv("DEBUGINFOD_CACHE_PATH", (elsewhere_ / "cache").c_str(), 1);
    ::setenv("no_proxy", "127.0.0.1", 1);
    build("0xaabbccdd");
  }
  void TearDown() override { ::unsetenv("DEBUGINFOD_URLS"); }

  Fd accept_request(const char* expected = "") {
    Fd client;
    wait_until(
        [&] { return static_cast<bool>(client = Fd{::accept(listener_.get(), nullptr, nullptr)}); },
        "a request");
    std::array<char, 4096> request{};
    EXPECT_GT(::read(client.get(), request.data(), request.size() - 1), 0);
    EXPECT_THAT(request.data(), testing::HasSubstr(expected));
    EXPECT_THAT(request.data(), testing::StartsWith("GET /buildid/aabbccdd/debuginfo "));
    return client;
  }

  Fd listener_{::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
};

TEST_F(Debuginfod, NamesArriveWithTheDownloadAndAreThenCached) {
  Named named = open();
  const Fd client = accept_request();
  EXPECT_EQ(named.function(hidden_).flags, kFrameUnnamed);
  must(write_all(client.get(), "HTTP/1.1 200 OK\r\nContent-Length: " +
                                   std::to_string(debug_.size()) + "\r\n\r\n" + debug_));
  wait_until([&] { return named.name(hidden_) == "hidden"; }, "the downloaded names");
  EXPECT_TRUE(has_debug_data(open()));
}

TEST_F(Debuginfod, TakesTheSettingsOfElfutils) {
  write_file(elsewhere_ / "headers", "X-One: 1\r\n\r\nX-Two: 2");
  ::setenv("DEBUGINFOD_HEADERS_FILE", (elsewhere_ / "headers").c_str(), 1);
  ::setenv("DEBUGINFOD_TIMEOUT", "-1", 1);
  const Named named = open();
  accept_request("X-One: 1\r\nX-Two: 2\r\n");
}

TEST_F(Debuginfod, ASilentServerDoesNotDelayTheExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        const Named named = open();
        const Fd client = accept_request();
        output_of({"rm", "-r", root_.path(), elsewhere_.path()});
        ::alarm(20);
        std::exit(7);
      },
      testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace jvmbpf::test
