#include "base/found_file.h"

#include <absl/strings/str_split.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/careful_io.h"
#include "base/file.h"
#include "base/stand_in.h"

namespace jvmbpf {
namespace {

constexpr unsigned long kListExtents = _IOWR('f', 11, struct fiemap);  // FS_IOC_FIEMAP
constexpr std::array<std::uint32_t, 5> kNetworkFileSystems = {
    NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC, V9FS_MAGIC};

Result<Fd> reopen_handle(int handle) {
  const std::string link = "/proc/self/fd/" + std::to_string(handle);
  Fd fd{::open(link.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};  // Never waits for a lease.
  if (!fd) return Error::from_errno("cannot open");
  return fd;
}

// `amount` has more flags for opening, and `position` for resolving.
Result<ErrandOutput> find_in_root_errand(const ErrandInput& input) {
  open_how how{.flags = O_PATH | O_CLOEXEC | input.amount,
               .mode = 0,
               .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | input.position};
  Fd handle{
      static_cast<int>(::syscall(SYS_openat2, input.fd, input.text.c_str(), &how, sizeof(how)))};
  if (!handle) return Error::from_errno("cannot open", input.text);
  return ErrandOutput{.fd = std::move(handle)};
}

// `amount` is how many. Each name ends with a slash.
Result<ErrandOutput> list_in_root_errand(const ErrandInput& input) {
  TRY_VALUE(found, find_in_root_errand({input.fd, input.text, 0, O_DIRECTORY}));
  TRY_VALUE(folder, reopen_handle(found.fd.get()));
  const std::unique_ptr<DIR, DeleteWith<::closedir>> listing{::fdopendir(folder.release())};
  ErrandOutput names;
  for (std::size_t i = 0; listing && i < input.amount; ++i) {
    const dirent* entry =
        ::readdir(listing.get());  // NOLINT(concurrency-mt-unsafe): our own stream.
    if (entry == nullptr) break;
    names.bytes.append(entry->d_name).push_back('/');
  }
  return names;
}

// An overlay hides what lies below it, but passes this question on. FUSE can't answer it.
bool overlay_file_is_on_a_disk(int handle) {
  const auto file = reopen_handle(handle);
  fiemap extents{};
  extents.fm_length = 1;
  return file && ::ioctl(file->get(), kListExtents, &extents) == 0;
}

// From the kernel's cache. FUSE on a disk, as for NTFS, has a server all the same.
bool is_on_a_disk(const Fd& handle) {
  struct statx file {};
  if (::statx(handle.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &file) != 0) return false;
  return file.stx_dev_major != 0 && !device_has_a_server(file.stx_dev_major, file.stx_dev_minor);
}

struct FileFacts {
  struct stat status;
  std::uint32_t type;
  bool is_served;
};

// `amount` says whether FUSE may be in use.
Result<ErrandOutput> examine_errand(const ErrandInput& input) {
  FileFacts facts{};
  if (::fstat(input.fd, &facts.status) != 0) return Error::from_errno("cannot examine it");
  if (!S_ISREG(facts.status.st_mode)) return Error{"not a regular file", EINVAL};
  struct statfs system {};
  if (major(facts.status.st_dev) == 0 && ::fstatfs(input.fd, &system) != 0) {
    return Error::from_errno("cannot examine it");
  }
  facts.type = static_cast<std::uint32_t>(system.f_type);
  switch (system.f_type) {
    case PROC_SUPER_MAGIC:  // Reading one can wait, or take what it gives away from others.
    case SYSFS_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
      return Error{"not a regular file, but one of the kernel's", EINVAL};
    case FUSE_SUPER_MAGIC:
      facts.is_served = input.amount != 0;
      break;
    case OVERLAYFS_SUPER_MAGIC:
      facts.is_served = input.amount != 0 && !overlay_file_is_on_a_disk(input.fd);
      break;
    default:
      break;
  }
  return ErrandOutput{{reinterpret_cast<const char*>(&facts), sizeof(facts)}};
}

Result<ErrandOutput> reopen_errand(const ErrandInput& input) {
  TRY_VALUE(file, reopen_handle(input.fd));
  return ErrandOutput{.fd = std::move(file)};
}

Result<ErrandOutput> read_handle_errand(const ErrandInput& input) {
  TRY_VALUE(file, reopen_handle(input.fd));
  TRY_VALUE(bytes, read_all(file, input.amount));
  return ErrandOutput{std::move(bytes)};
}

Result<ErrandOutput> copy_errand(const ErrandInput& input) {
  TRY_VALUE(file, reopen_handle(input.fd));
  Fd copy{::memfd_create("copy", MFD_CLOEXEC)};
  for (std::uint64_t left = input.amount; left > 0;) {
    const ssize_t count = ::sendfile(copy.get(), file.get(), nullptr, left);
    if (count < 0) return Error::from_errno("cannot copy");
    if (count == 0) break;
    left -= static_cast<std::uint64_t>(count);
  }
  ::lseek(copy.get(), 0, SEEK_SET);
  return ErrandOutput{.fd = std::move(copy)};
}

}  // namespace

Result<FoundFile> FoundFile::in_root(const Fd& root, const std::string& path, LastLink link) {
  if (!root) return Error{"cannot open " + path + ": its process has gone", EBADF};
  const std::uint64_t flags = link == LastLink::kRefuse ? O_NOFOLLOW : 0;
  // The kernel's cache answers without a server, or else gives EAGAIN; before Linux 5.12, EINVAL.
  auto found = needs_stand_ins() ? find_in_root_errand({root.get(), path, RESOLVE_CACHED, flags})
                                 : Error{"", EAGAIN};
  if (!found && found.error().code() != ENOENT) {
    found = run_errand(find_in_root_errand, {root.get(), path, 0, flags});
  }
  if (!found) return found.error();
  return examine(std::move(found->fd), path);
}

Result<FoundFile> FoundFile::at(const std::string& path) {
  TRY_VALUE(handle, open_carefully(AT_FDCWD, path, O_PATH));
  return examine(std::move(handle), path);
}

Result<FoundFile> FoundFile::examine(Fd handle, const std::string& path) {
  FoundFile found;
  found.handle_ = std::move(handle);
  found.path_ = path;
  const bool may_be_served = needs_stand_ins();
  found.is_on_a_disk_ = may_be_served && is_on_a_disk(found.handle_);
  TRY_VALUE(output, found.run(examine_errand, may_be_served ? 1 : 0));
  FileFacts facts{};
  std::memcpy(&facts, output.bytes.data(), sizeof(facts));
  found.status_ = facts.status;
  found.is_served_ = facts.is_served;
  found.has_a_server_ =
      found.is_served_ || std::ranges::count(kNetworkFileSystems, facts.type) != 0;
  return found;
}

Result<ErrandOutput> FoundFile::run(Errand errand, std::uint64_t amount) const {
  const ErrandInput input{.fd = handle_.get(), .amount = amount};
  auto output = is_on_a_disk_ ? errand(input) : run_errand(errand, input, Suspect::kFileSystem);
  if (!output) return output.error().with_context(path_);
  return output;
}

Result<Fd> FoundFile::open() const {
  if (is_served_) return Error{path_ + " is on FUSE, where reading it could hang", ENOTSUP};
  TRY_VALUE(output, run(reopen_errand));
  return std::move(output.fd);
}

Result<Fd> FoundFile::open_or_copy(std::size_t limit) const {
  if (!is_served_) return open();
  const auto size = static_cast<std::uint64_t>(status_.st_size);
  if (size > limit) return Error{path_ + " is on FUSE, and too large to copy", EFBIG};
  TRY_VALUE(output, run(copy_errand, size));
  return std::move(output.fd);
}

Result<std::string> FoundFile::read(std::size_t limit) const {
  TRY_VALUE(output, run(read_handle_errand, limit));
  return std::move(output.bytes);
}

std::vector<std::string> list_folder_in_root(const Fd& root, const std::string& path,
                                             std::size_t most) {
  const auto names = run_errand(list_in_root_errand, {root.get(), path, 0, most});
  return absl::StrSplit(names ? names->bytes : "", '/', absl::SkipEmpty());
}

}  // namespace jvmbpf
