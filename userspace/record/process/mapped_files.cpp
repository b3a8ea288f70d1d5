#include "userspace/record/process/mapped_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

namespace jvmbpf {
namespace {

constexpr Nanos kKeepUnusedHandles = 5 * kSecond;
constexpr Nanos kKeepUnusedTable = 10 * kSecond;

bool has_inode(const Result<Fd>& file, std::uint64_t inode) {
  struct stat status {};
  return file && ::fstat(file->get(), &status) == 0 && status.st_ino == inode;
}

Result<Fd> open_map_file(Pid task, const MappedRange& range) {
  return open_regular(
      proc_path(task, fmt::format("map_files/{:x}-{:x}", raw(range.start), raw(range.end))));
}

// Each way can lead to another file by now, so the inode is checked.
Fd open_mapped(Pid task, const Fd* root, const MappedRange& range) {
  if (auto file = open_map_file(task, range); has_inode(file, range.inode)) return std::move(*file);
  if (root != nullptr) {
    if (auto file = open_in_root(*root, range.path); has_inode(file, range.inode)) {
      return std::move(*file);
    }
  }
  // map_files wants the exact range, which later mappings may have split.
  const auto ranges = read_executable_maps(task);
  for (const MappedRange& live : ranges ? *ranges : std::vector<MappedRange>{}) {
    if (live.inode != range.inode) continue;
    if (auto file = open_map_file(task, live); has_inode(file, range.inode))
      return std::move(*file);
  }
  return Fd{};
}

}  // namespace

Fd MappedFile::duplicate_fd() const { return Fd{::fcntl(fd.get(), F_DUPFD_CLOEXEC, 0)}; }

Result<ElfFile> MappedFile::open_elf() const { return ElfFile::open(duplicate_fd()); }

std::shared_ptr<const Fd> MappedFiles::root_of(Pid task, std::uint32_t mount_namespace) {
  KeptRoot& kept = roots_[mount_namespace];
  kept.used = now();
  if (auto root = open_directory(proc_path(task, "root"))) {
    kept.root = std::make_shared<const Fd>(std::move(*root));
  } else if (auto own = open_directory("/"); !kept.root && own) {
    kept.root = std::make_shared<const Fd>(std::move(*own));
  }
  return kept.root;
}

std::shared_ptr<MappedFile> MappedFiles::identify(Fd fd, const std::string& path,
                                                  std::shared_ptr<const Fd> root) {
  struct stat status {};
  ::fstat(fd.get(), &status);
  const Nanos changed = status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec;
  auto& by_inode = by_inode_[{status.st_dev, status.st_ino, status.st_size, changed}];
  if (auto known = by_inode.lock()) return known;

  auto file = std::make_shared<MappedFile>();
  file->path = path;
  file->fd = std::move(fd);
  file->size = static_cast<std::uint64_t>(status.st_size);
  const auto elf = file->open_elf();
  std::string content = fmt::format("{}:{}:{}", status.st_dev, status.st_ino, changed);
  if (elf) {
    file->kind = MappedFile::Kind::kElf;
    file->root = std::move(root);
    if (!elf->build_id().empty()) content = elf->build_id();
  } else {
    file->kind = MappedFile::Kind::kGenerated;
    file->fd = Fd{};
  }
  const auto key = fmt::format("{}:{}:{}:{}", content, file->size, status.st_uid, base_name(path));
  const auto& shared = by_content_.try_emplace(key, std::move(file)).first->second;
  by_inode = shared;
  return shared;
}

// Every 64-bit process has the same one as we do.
std::shared_ptr<MappedFile> MappedFiles::vdso() {
  auto& file = by_content_["[vdso]"];
  if (file) return file;
  file = std::make_shared<MappedFile>();
  file->path = "[vdso]";
  const auto own = read_executable_maps(static_cast<Pid>(::getpid()));
  for (const MappedRange& range : own ? *own : std::vector<MappedRange>{}) {
    if (raw(range.start) != ::getauxval(AT_SYSINFO_EHDR)) continue;
    file->size = raw(range.end) - raw(range.start);
    file->fd = Fd{::memfd_create("vdso", MFD_CLOEXEC)};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives its address as a number.
    if (write_all(file->fd.get(), {reinterpret_cast<const char*>(range.start), file->size})) {
      file->kind = MappedFile::Kind::kElf;
    }
  }
  return file;
}

std::shared_ptr<MappedFile> MappedFiles::open(Pid task, std::uint32_t mount_namespace,
                                              const MappedRange& range) {
  std::shared_ptr<MappedFile> file;
  if (range.inode == 0) {
    file = vdso();
  } else {
    auto root = root_of(task, mount_namespace);
    if (Fd fd = open_mapped(task, root.get(), range)) {
      file = identify(std::move(fd), range.path, std::move(root));
    } else {
      auto& gone = by_content_["gone:" + range.path];
      if (!gone) {
        gone = std::make_shared<MappedFile>();
        gone->path = range.path;
      }
      file = gone;
    }
  }
  file->last_mapped = now();
  return file;
}

std::vector<std::shared_ptr<MappedFile>> MappedFiles::sweep(Nanos time) {
  std::erase_if(roots_,
                [&](const auto& kept) { return kept.second.used < time - kKeepUnusedHandles; });
  std::vector<std::shared_ptr<MappedFile>> unused;
  for (auto entry = by_content_.begin(); entry != by_content_.end();) {
    MappedFile& file = *entry->second;
    if (file.table_used < time - kKeepUnusedTable) file.table.reset();
    if (entry->second.use_count() > 1) file.last_mapped = time;
    if (file.last_mapped >= time - kKeepUnusedHandles) {
      ++entry;
      continue;
    }
    unused.push_back(std::move(entry->second));
    entry = by_content_.erase(entry);
  }
  std::erase_if(by_inode_, [&](const auto& entry) {
    const auto file = entry.second.lock();
    return !file || file->last_mapped < time - kKeepUnusedHandles;
  });
  return unused;
}

}  // namespace jvmbpf
