#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/found_file.h"
#include "symbolizer/elf/native_module.h"
#include "symbolizer/unwind/unwind_table.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {

// One file of code, shared by all the processes that map it.
struct MappedFile : std::enable_shared_from_this<MappedFile> {
  enum class Kind {
    kElf,
    kGenerated,   // Not ELF: a JIT's memory that a file backs.
    kUnreadable,  // Gone before we could open it.
  };
  Kind kind = Kind::kUnreadable;
  std::string path;
  Fd fd;
  std::uint64_t size = 0;
  std::uint64_t loaded_size = 0;   // Without what follows its segments, such as DWARF.
  bool is_copy = false;            // In memory, of a file on FUSE.
  std::shared_ptr<const Fd> root;  // Where its debug files are; null for our own root.

  // The reader thread's.
  std::optional<UnwindTable> table;
  Nanos table_used = 0;
  std::uint32_t directory = 0;  // In the kernel side's tables, while `generation` is theirs.
  std::uint64_t generation = 0;
  Nanos last_mapped = 0;
  std::shared_ptr<const ElfFile> elf;  // Once shared_elf() has opened it.

  // The naming thread's.
  std::optional<NativeModule> module;
  Nanos module_used = 0;

  // `table`, which this makes if need be and keeps for a while. Null if the file can't be read.
  UnwindTable* use_table();
  // One for all processes, so that a symbol is searched for once.
  Result<std::shared_ptr<const ElfFile>> shared_elf();
  [[nodiscard]] Result<ElfFile> open_elf() const;
  [[nodiscard]] Fd duplicate_fd() const;
};

// Opens the files behind mappings, through the process, so that deleted files and containers work.
class MappedFiles {
 public:
  // Never null. `task` is a thread of the process, which may have gone.
  std::shared_ptr<MappedFile> open(Pid task, std::uint32_t mount_namespace,
                                   const MappedRange& range);

  // Open handles keep mounts busy and deleted files on disk, so such ones go soon after their last
  // use. Returns the files, since samples on their way to being named may still point at them.
  std::vector<std::shared_ptr<MappedFile>> sweep(Nanos time);

 private:
  struct KeptRoot {
    std::shared_ptr<const Fd> root;
    Nanos used = 0;
  };
  std::shared_ptr<const Fd> root_of(Pid task, std::uint32_t mount_namespace);
  [[nodiscard]] std::uint64_t copied_bytes() const;
  // Null if it can't be opened.
  std::shared_ptr<MappedFile> identify(const FoundFile& found, const std::string& path,
                                       std::shared_ptr<const Fd> root);
  std::shared_ptr<MappedFile> vdso(Pid task, const MappedRange& range);

  std::map<std::uint32_t, KeptRoot> roots_;                    // By mount namespace.
  std::map<std::string, std::weak_ptr<MappedFile>> by_place_;  // By root, device and content.
  // Processes share an entry only if none of them can choose what it holds for the others.
  std::map<std::string, std::shared_ptr<MappedFile>> by_content_;
};

}  // namespace jvmbpf
