#include "symbolizer/hotspot/running_jvm.h"

#include <cinttypes>
#include <cstdio>

#include "base/file.h"
#include "base/found_file.h"
#include "symbolizer/elf/elf_file.h"

namespace jvmbpf {
namespace {

// Only root may follow map_files, which also leads to a file that was deleted.
Result<FoundFile> find_mapped_libjvm(Pid pid, const JvmMappings& mappings) {
  auto mapped = FoundFile::at(
      map_file_path(pid, VirtAddr{mappings.libjvm_start}, VirtAddr{mappings.libjvm_end}));
  if (mapped) return mapped;
  TRY_VALUE(root, open_directory(proc_path(pid, "root")));
  return FoundFile::in_root(root, mappings.libjvm_path);
}

}  // namespace

std::optional<JvmMappings> JvmMappings::find(std::string_view maps) {
  JvmMappings found;
  while (!maps.empty()) {
    const std::string line{maps.substr(0, maps.find('\n'))};
    maps.remove_prefix(std::min(maps.size(), line.size() + 1));
    const std::size_t path = line.find('/');
    if (path == std::string::npos) continue;
    std::string_view file = std::string_view{line}.substr(line.rfind('/') + 1);
    if (file.ends_with(" (deleted)")) file = file.substr(0, file.rfind(' '));
    found.is_openj9 |= file.starts_with("libj9vm");
    if (file == "libjvm.so" && found.libjvm_path.empty() &&
        std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64, &found.libjvm_start, &found.libjvm_end) ==
            2) {
      found.libjvm_path = line.substr(path);
    }
  }
  return found.libjvm_path.empty() ? std::nullopt : std::optional{found};
}

Result<RunningJvm> RunningJvm::open(Pid pid, const JvmMappings& mappings) {
  TRY_VALUE(memory, ProcessMemory::open(pid));
  TRY_VALUE(file, find_mapped_libjvm(pid, mappings));
  TRY_VALUE(fd, file.open_or_copy(kDefaultReadLimit));
  TRY_VALUE(elf, ElfFile::open(std::move(fd)));
  auto libjvm = std::make_shared<const ElfFile>(std::move(elf));
  const ElfAddr first_page = libjvm->to_elf_addr(FileOffset{0}).value_or(ElfAddr{0});
  TRY_VALUE(vm, VmStructs::read(memory, *libjvm, mappings.libjvm_start - raw(first_page)));
  return RunningJvm{std::move(memory), std::move(libjvm), std::move(vm)};
}

}  // namespace jvmbpf
