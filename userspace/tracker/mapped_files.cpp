#include "userspace/tracker/mapped_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/careful_io.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "symbolizer/elf/debug_files.h"

namespace jvmbpf {
namespace {

constexpr Nanos kKeepUnusedHandles = 5 * kSecond;
constexpr Nanos kKeepHarmlessHandles = 120 * kSecond;
constexpr std::size_t kMostFilesToKeepLong = 512;
constexpr Nanos kKeepUnusedTable = 60 * kSecond;
constexpr std::uint64_t kMaxCopiedBytes = 256 << 20;  // Of all files on FUSE together.

bool has_inode(const Result<FoundFile>& file, std::uint64_t inode) {
  return file && file->status().st_ino == inode;
}

Result<FoundFile> find_map_file(Pid task, const MappedRange& range) {
  return FoundFile::at(map_file_path(task, range.start, range.end));
}

// Each way can lead to another file by now, so the inode is checked.
Result<FoundFile> find_mapped(Pid task, const Fd& root, const MappedRange& range) {
  auto file = find_map_file(task, range);
  if (has_inode(file, range.inode)) return file;
  const bool has_hung = !file && file.error().code() == ETIMEDOUT;
  file = FoundFile::in_root(root, range.path);
  if (has_inode(file, range.inode)) return file;
  // map_files wants the exact range, which later mappings may have split.
  const auto ranges = has_hung ? std::vector<MappedRange>{} : read_executable_maps(task);
  for (const MappedRange& live : ranges ? *ranges : std::vector<MappedRange>{}) {
    if (live.inode != range.inode) continue;
    file = find_map_file(task, live);
    if (has_inode(file, range.inode)) return file;
    if (!file && file.error().code() == ETIMEDOUT) break;
  }
  return Error{range.path + " has gone"};
}

// No other root has it for as long as this one is open.
std::string identity_of_root(const Fd& root) {
  struct statx status {};
  ::statx(root.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status);
  return fmt::format("{}:{}", status.stx_mnt_id, status.stx_ino);
}

std::uint64_t end_of_segments(const ElfFile& file) {
  std::uint64_t end = 0;
  for (const Elf64_Phdr& segment : file.segments()) {
    if (segment.p_type == PT_LOAD) end = std::max(end, segment.p_offset + segment.p_filesz);
  }
  return end;
}

// Its handle keeps no deleted file on disk, and no mount busy but the one that we run from.
bool is_harmless_to_hold(const MappedFile& file) {
  const auto status_of = [](int fd, const char* path) {
    struct statx status {};
    ::statx(fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_NLINK | STATX_MNT_ID, &status);
    return status;
  };
  static const std::uint64_t own_mount = status_of(AT_FDCWD, "/").stx_mnt_id;
  if (!file.fd || file.root) return false;
  const struct statx status = status_of(file.fd.get(), "");
  return status.stx_nlink > 0 && own_mount != 0 && status.stx_mnt_id == own_mount;
}

// Unlike a build id or a modification time, these can't be copied to a forged file. The device is
// left out, as each container has its own for the files of one image.
std::string identity_of_content(const struct stat& file, const std::string& path) {
  return fmt::format("{}:{}:{}.{}:{}:{}", file.st_ino, file.st_size, file.st_ctim.tv_sec,
                     file.st_ctim.tv_nsec, file.st_uid, path);
}

std::string_view own_vdso() {
  const auto own = read_executable_maps(static_cast<Pid>(::getpid()));
  for (const MappedRange& range : own ? *own : std::vector<MappedRange>{}) {
    if (raw(range.start) != ::getauxval(AT_SYSINFO_EHDR)) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives its address as a number.
    return {reinterpret_cast<const char*>(range.start), raw(range.end) - raw(range.start)};
  }
  return {};
}

// Empty if it can't be read.
std::string read_vdso(Pid task, const MappedRange& range) {
  constexpr std::uint64_t kLargestVdso = 64 << 10;
  std::string bytes(std::min(raw(range.end) - raw(range.start), kLargestVdso), '\0');
  const auto memory = ProcessMemory::open(task);
  return memory && memory->read(range.start, bytes.data(), bytes.size()) ? bytes : "";
}

}  // namespace

Fd MappedFile::duplicate_fd() const { return Fd{::fcntl(fd.get(), F_DUPFD_CLOEXEC, 0)}; }

Result<ElfFile> MappedFile::open_elf() const { return ElfFile::open(duplicate_fd()); }

Result<std::shared_ptr<const ElfFile>> MappedFile::shared_elf() {
  if (!elf) {
    TRY_VALUE(opened, open_elf());
    elf = std::make_shared<const ElfFile>(std::move(opened));
  }
  return elf;
}

UnwindTable* MappedFile::use_table() {
  if (!table) {
    auto opened = open_elf();
    if (!opened) return nullptr;
    table.emplace(std::move(*opened));
  }
  table_used = now();
  return &*table;
}

std::shared_ptr<const Fd> MappedFiles::root_of(Pid task, std::uint32_t mount_namespace) {
  KeptRoot& kept = roots_[mount_namespace];
  kept.used = now();
  if (auto opened = open_directory(proc_path(task, "root"))) {
    auto root = std::make_shared<const Fd>(std::move(*opened));
    if (kept.root && identity_of_root(*kept.root) == identity_of_root(*root)) return kept.root;
    // One process's chroot must not stand in for the root of others.
    const auto place = read_link_carefully(AT_FDCWD, proc_path(task, "root"));
    if (place && *place == "/") kept.root = root;
    return root;
  }
  if (kept.root) return kept.root;
  auto own = open_directory("/");
  return std::make_shared<const Fd>(own ? std::move(*own) : Fd{});
}

std::uint64_t MappedFiles::copied_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [key, file] : by_content_) bytes += file->is_copy ? file->size : 0;
  return bytes;
}

std::shared_ptr<MappedFile> MappedFiles::identify(const FoundFile& found, const std::string& path,
                                                  std::shared_ptr<const Fd> root) {
  const struct stat& status = found.status();
  const std::string content = identity_of_content(status, path);
  const std::string root_identity = identity_of_root(*root);
  auto& by_place = by_place_[fmt::format("{}:{}:{}", root_identity, status.st_dev, content)];
  if (auto known = by_place.lock()) return known;
  auto fd = found.open_or_copy(found.is_served() ? kMaxCopiedBytes - copied_bytes() : 0);
  if (!fd) return nullptr;

  auto file = std::make_shared<MappedFile>();
  file->path = path;
  file->fd = std::move(*fd);
  file->size = static_cast<std::uint64_t>(status.st_size);
  const auto elf = file->open_elf();
  file->kind = elf ? MappedFile::Kind::kElf : MappedFile::Kind::kGenerated;
  file->is_copy = elf && found.is_served();
  if (!elf) file->fd = Fd{};
  if (elf) file->loaded_size = std::min(end_of_segments(*elf), file->size);
  if (elf && has_debug_files_of_its_own(*elf, path, *root)) file->root = std::move(root);

  const bool may_span_devices = elf && !elf->build_id().empty() && !found.is_served();
  const auto key =
      fmt::format("{}:{}:{}", file->root ? root_identity : "",
                  may_span_devices ? elf->build_id() : fmt::format("@{}", status.st_dev), content);
  const auto& shared = by_content_.try_emplace(key, std::move(file)).first->second;
  by_place = shared;
  return shared;
}

// Every 64-bit process has the same one as we do. A 32-bit one is read from the process, which can
// have changed its copy, so it is shared only with those that have the same bytes.
std::shared_ptr<MappedFile> MappedFiles::vdso(Pid task, const MappedRange& range) {
  const bool is_32_bit = raw(range.end) <= UINT32_MAX;
  const std::string theirs = is_32_bit ? read_vdso(task, range) : "";
  auto& file = by_content_[(is_32_bit ? "[vdso32]" : "[vdso]") + theirs];
  if (file) return file;
  file = std::make_shared<MappedFile>();
  file->path = "[vdso]";
  const std::string_view bytes = is_32_bit ? std::string_view{theirs} : own_vdso();
  file->size = file->loaded_size = bytes.size();
  file->fd = Fd{::memfd_create("vdso", MFD_CLOEXEC)};
  if (!bytes.empty() && write_all(file->fd.get(), bytes)) file->kind = MappedFile::Kind::kElf;
  return file;
}

std::shared_ptr<MappedFile> MappedFiles::open(Pid task, std::uint32_t mount_namespace,
                                              const MappedRange& range) {
  std::shared_ptr<MappedFile> file;
  if (range.inode == 0) {
    file = vdso(task, range);
  } else {
    auto root = root_of(task, mount_namespace);
    if (const auto found = find_mapped(task, *root, range)) {
      file = identify(*found, range.path, std::move(root));
    }
    if (!file) {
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
    // A program that runs again and again would have its tables and symbols read each time.
    if (file.last_mapped >= time - kKeepUnusedHandles ||
        (file.last_mapped >= time - kKeepHarmlessHandles &&
         by_content_.size() <= kMostFilesToKeepLong && is_harmless_to_hold(file))) {
      ++entry;
      continue;
    }
    unused.push_back(std::move(entry->second));
    entry = by_content_.erase(entry);
  }
  std::erase_if(by_place_, [&](const auto& entry) {
    const auto file = entry.second.lock();
    return !file || file->last_mapped < time - kKeepUnusedHandles;
  });
  return unused;
}

}  // namespace jvmbpf
