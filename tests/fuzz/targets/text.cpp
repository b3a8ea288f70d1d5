// Folded stacks, and the perf map or jitdump in which a process names its generated code.
#include <fcntl.h>
#include <unistd.h>

#include <charconv>

#include "base/file.h"
#include "symbolizer/jit/jit_dump.h"
#include "symbolizer/jit/perf_map.h"
#include "symbolizer/jit/record_reader.h"
#include "tests/fuzz/targets/shown_profile.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/support/made_jit_dump.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"
#include "userspace/formats/folded_reader.h"

namespace jvmbpf::test {
namespace {

enum TextKind : std::uint8_t { kFolded, kGrowingPerfMap, kRewrittenPerfMap, kJitDump, kTextKinds };

struct TextHeader {
  std::uint8_t kind = kFolded;
  std::uint8_t long_line_kb = 0;  // Put between the two parts, if it is below 80.
  std::uint16_t first_part = 0;   // The text comes in two parts.
  Showing showing{};
};

bool read_folded(std::string_view first, std::string_view second, Showing showing) {
  Profile profile;
  FoldedReader reader{profile};
  if (!reader.feed(first) || !reader.feed(second) || !reader.finish("input")) return false;
  reader.add_samples();
  check_and_show(profile, showing);
  return true;
}

// Looks up the address at the start of each line.
bool names_come_from(std::string_view text, PerfMap& map, const FrameTable& frames) {
  bool found = false;
  for (std::string_view rest = text; !rest.empty();) {
    std::uint64_t address = 0;
    std::from_chars(rest.data(), rest.data() + rest.size(), address, 16);
    if (const auto frame = map.frame_at(VirtAddr{address})) {
      const std::string_view name = frames[*frame].name;
      promise(text.find(name) != std::string_view::npos && name.find('\n') == std::string::npos,
              "a name is part of a line of the map");
      found = true;
    }
    rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
  }
  return found;
}

bool read_perf_map(const std::string& first, const std::string& second, bool rewrite) {
  static const TempDir root;
  static const std::string path = root.write("tmp/perf-1.map", "");
  static const Fd file{::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)};
  const auto empty_the_file = [] {
    if (::ftruncate(file.get(), 0) != 0) throw_errno("cannot empty", path);
  };
  empty_the_file();
  must(write_all(file.get(), first));
  FrameTable frames;
  auto map = must(PerfMap::open(must(open_directory(root.path())), Pid{1}, ::geteuid(), frames));
  map.refresh();
  if (rewrite) empty_the_file();
  must(write_all(file.get(), second));
  const bool found_early = names_come_from(first + second, map, frames);
  map.refresh();
  return names_come_from(first + second, map, frames) || found_early;
}

bool read_jit_dump(const std::string& first, const std::string& second) {
  static const TempDir directory;
  FrameTable frames;
  JitDump dump{must(open_read_only(directory.write("jit-1.dump", first))), nullptr, frames};
  dump.refresh();
  directory.write("jit-1.dump", first + second);
  dump.refresh();
  const auto frame = dump.frame_at(VirtAddr{0x2000}, kSecond);
  promise(!frame || (first + second).find(frames[*frame].name) != std::string::npos,
          "a name is part of the dump");
  return frame.has_value();
}

std::vector<std::string> text_seeds() {
  const std::string folded =
      "main;a.B.c_[j];a.B.d_[i];read_[k] 12\r\n\nmain;;é 90071992547\nmain 0";
  const std::string perf_map =
      "1000 20 LazyCompile:~main a.js:1\r\n0x1020 0X8\tpy::f\n1010 4 é\nffffffffffffff00 ff top\n";
  std::vector<std::string> seeds;
  for (std::uint8_t output = 0; output < output_count(); ++output) {
    seeds.push_back(bytes_of(TextHeader{kFolded, 0, 9, {.output = output}}) + "\uFEFF" + folded);
  }
  seeds.push_back(bytes_of(TextHeader{}) + "# both\nmain;a 1.5 2e-3\nmain;b 1,000,000 0,5\n");
  for (const std::uint8_t kind : {kGrowingPerfMap, kRewrittenPerfMap}) {
    for (const std::uint8_t long_line_kb : {0, 3, 70}) {
      seeds.push_back(bytes_of(TextHeader{kind, long_line_kb, 20}) + perf_map + perf_map);
    }
  }
  seeds.push_back(bytes_of(TextHeader{kJitDump, 0, 70}) + jit_dump_header() +
                  jit_dump_load(1, 0x1000, 8, "f") + jit_dump_move(2, 0x1000, 0x2000, 8));
  return seeds;
}

bool run_text(std::string_view input) {
  RecordReader reader{input};
  const auto header = reader.take<TextHeader>();
  std::string first{reader.rest().substr(0, header.first_part)};
  const std::string second{reader.rest().substr(first.size())};
  if (header.long_line_kb < 80) first.append(std::size_t{header.long_line_kb} << 10, 'x');
  const int kind = header.kind % kTextKinds;
  if (kind == kJitDump) return read_jit_dump(first, second);
  return kind == kFolded ? read_folded(first, second, header.showing)
                         : read_perf_map(first, second, kind == kRewrittenPerfMap);
}

}  // namespace

const FuzzTarget kTextTarget{"text", text_seeds, run_text};

}  // namespace jvmbpf::test
