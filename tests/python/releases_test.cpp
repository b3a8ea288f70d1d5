// What we take each release to be, beside what it says of itself.
#include "symbolizer/python/releases.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <sstream>

#include "base/file.h"
#include "symbolizer/python/interpreter_file.h"
#include "symbolizer/python/line_table.h"
#include "tests/support/must.h"
#include "tests/support/pythons.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

using ::testing::HasSubstr;

struct PythonReleases : ::testing::TestWithParam<Python> {
  [[nodiscard]] static PythonRelease release() {
    const auto file = must(ElfFile::open(must(open_read_only(GetParam().program))));
    return must(Result{InterpreterFile::read(file, true).value().release()});
  }
};
INSTANTIATE_TEST_SUITE_P(, PythonReleases, ::testing::ValuesIn(installed_pythons()),
                         ::testing::PrintToStringParamName());

TEST_P(PythonReleases, HaveTheOffsetsOfTheirHeaders) {
  const TempDir directory;
  const std::string headers = output_of(
      {GetParam().program, "-c", "import sysconfig; print(sysconfig.get_path('include'), end='')"});
  output_of({"cc", "-w", "-I", headers, "-I", headers + "/internal", "-o", directory / "layout",
             "-xc", source_path("tests/python/layout.c.in")});
  const PythonRelease ours = release();
  const python_layout& walk = ours.walk;
  const std::map<std::string, std::uint64_t> offsets{
      {"interpreters", walk.interpreters},
      {"gil holder", walk.gil_holder},
      {"thread id", walk.thread.id},
      {"first line", walk.code.first_line},
      {"file", walk.code.file},
      {"cached keys", ours.object_header + ours.cached_keys},
      {"globals", walk.frame.globals},
      {"instruction", walk.frame.instruction},
      {"shared gil", walk.shared_gil},
      {"gil", walk.interpreter.gil},
      {"modules", ours.modules}};
  const std::vector<std::string> lines =
      absl::StrSplit(output_of({directory / "layout"}), '\n', absl::SkipEmpty());
  EXPECT_GE(lines.size(), 9);
  for (const std::string& line : lines) {
    const std::string name = line.substr(0, line.rfind(' '));
    EXPECT_EQ(name + " " + std::to_string(offsets.at(name)), line);
  }
}

TEST_P(PythonReleases, HaveTheLinesThatTheyTellThemselves) {
  std::istringstream codes{output_of({GetParam().program, workloads_dir() + "/python/lines.py"})};
  const int minor = release().minor;
  std::size_t checked = 0;
  for (std::string code; std::getline(codes, code);) {
    std::istringstream words{code};
    PythonLineTable table{.minor = minor};
    words >> table.first_line >> table.bytes;
    table.bytes = absl::HexStringToBytes(table.bytes.substr(1));
    for (std::uint32_t offset = 0, line = 0; words >> offset >> line; ++checked)
      ASSERT_EQ(table.line_of(minor == 9 ? offset : offset / 2), line) << offset << " of " << code;
  }
  EXPECT_GT(checked, 1000);
}

TEST(PythonRelease, ThatIsUnknownIsRefusedWithTheReason) {
  const auto reason = [](std::uint32_t version, const std::string& runtime = "") {
    const auto release = python_release(version, runtime);
    return release ? "" : release.error().text();
  };
  EXPECT_EQ(reason(0x030c00c1), "");
  EXPECT_THAT(reason(0x030f00f0), HasSubstr("it runs Python 3.15"));
  EXPECT_THAT(reason(0x030c00a7), HasSubstr("a preview of Python 3.12"));
  EXPECT_THAT(reason(0x030812f0), HasSubstr("too old"));
  EXPECT_THAT(reason(0x030d00f0), HasSubstr("unusual layout"));
  for (const char filler : {'\0', '\xff'}) {
    EXPECT_THAT(reason(0x030e00f0, "xdebugpy" + std::string(kDebugOffsetsBytes, filler)),
                HasSubstr("unusual layout"));
  }
}

}  // namespace
}  // namespace jvmbpf::test
