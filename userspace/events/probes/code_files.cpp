#include "userspace/events/probes/code_files.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "base/file.h"
#include "bpf/unwind/architecture.h"
#include "symbolizer/elf/elf_file.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

using CodePath = std::filesystem::path;

constexpr std::size_t kMaxExpectedFiles = 512;
constexpr std::size_t kMaxDynamicEntries = 4096;
constexpr const char* kSystemLibraries =
    "/usr/local/lib:/lib/" LIBRARY_TRIPLET ":/usr/lib/" LIBRARY_TRIPLET
    ":/lib64:/usr/lib64:/lib:/usr/lib";

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<CodePath> search_directories(const std::string& name, const std::string& list) {
  if (name.find('/') != std::string::npos) return name;
  for (const auto directory : absl::StrSplit(list, ':', absl::SkipEmpty())) {
    const CodePath candidate = CodePath{std::string{directory}} / name;
    if (std::error_code ignored; is_regular_file(candidate, ignored)) return candidate;
  }
  return std::nullopt;
}

class ExpectedFiles {
 public:
  void add(const std::optional<CodePath>& name) {
    std::error_code failure;
    const CodePath path = name ? canonical(*name, failure) : CodePath{};
    if (path.empty() || seen_.size() >= kMaxExpectedFiles || !seen_.insert(path).second) return;
    auto file = open_regular(path);
    if (!file) return;
    const auto elf = ElfFile::open(Fd{::fcntl(file->get(), F_DUPFD_CLOEXEC, 0)});
    if (!elf) return add_interpreter(*file);
    files.push_back({path, std::move(*file)});
    add_libraries(*elf, path.parent_path());
    if (path.filename() == "libjli.so") add_jdk(path.parent_path());
  }

  std::vector<CodeFile> files;

 private:
  void add_interpreter(const Fd& script) {
    std::array<char, 256> start{};
    if (::pread(script.get(), start.data(), start.size() - 1, 0) < 0) return;
    const std::string text = start.data();
    if (!text.starts_with("#!")) return;
    const std::vector<std::string> words = absl::StrSplit(
        text.substr(2, text.find('\n') - 2), absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (words.empty()) return;
    add(words[0]);
    if (words.size() > 1 && base_name(words[0]) == "env") {
      add(search_directories(words[1], environment_value("PATH")));
    }
  }

  void add_libraries(const ElfFile& elf, const CodePath& origin) {
    const ElfFile::Section* dynamic = elf.section(".dynamic");
    const ElfFile::Section* strings = elf.section(".dynstr");
    if (dynamic == nullptr || strings == nullptr || !elf.is_64_bit()) return;
    std::vector<std::string> needed;
    std::string before, after;  // LD_LIBRARY_PATH comes between DT_RPATH and DT_RUNPATH.
    for (std::size_t i = 0; i < kMaxDynamicEntries; ++i) {
      const auto entry = elf.read<Elf64_Dyn>(dynamic->header.sh_offset + i * sizeof(Elf64_Dyn));
      if (!entry || entry->d_tag == DT_NULL) break;
      const auto text = [&] { return elf.string_at(*strings, entry->d_un.d_val); };
      if (entry->d_tag == DT_NEEDED) needed.push_back(text());
      if (entry->d_tag == DT_RPATH) before = text();
      if (entry->d_tag == DT_RUNPATH) after = text();
    }
    const std::string directories =
        absl::StrReplaceAll(fmt::format("{}:{}:{}:{}", before, environment_value("LD_LIBRARY_PATH"),
                                        after, kSystemLibraries),
                            {{"$ORIGIN", origin.native()}, {"${ORIGIN}", origin.native()}});
    for (const std::string& name : needed) add(search_directories(name, directories));
  }

  void add_jdk(CodePath libraries) {
    if (libraries.filename() == "jli") libraries = libraries.parent_path();  // Up to JDK 11.
    add(libraries / "server/libjvm.so");
    // The others are for desktops, and would bring in dozens of the system's.
    for (const char* name : {"java", "jimage", "zip", "net", "nio", "extnet", "verify",
                             "management", "management_ext", "instrument"}) {
      add(libraries / fmt::format("lib{}.so", name));
    }
  }

  std::set<CodePath> seen_;
};

}  // namespace

Result<std::vector<CodeFile>> mapped_code_files(Pid pid) {
  std::vector<CodeFile> files;
  std::set<std::pair<std::uint64_t, std::string>> seen;
  std::optional<Error> failure;
  TRY_VALUE(ranges, read_executable_maps(pid));
  for (const MappedRange& range : ranges) {
    if (range.inode == 0 || !seen.emplace(range.inode, range.path).second) continue;
    auto file = open_regular(map_file_path(pid, range.start, range.end));
    if (file) {
      files.push_back({range.path, std::move(*file), true});
    } else {
      failure = file.error();
    }
  }
  if (files.empty() && failure) return *failure;
  return files;
}

std::vector<CodeFile> expected_code_files(const std::string& program) {
  ExpectedFiles expected;
  expected.add(search_directories(program, environment_value("PATH")));
  return std::move(expected.files);
}

}  // namespace jvmbpf
