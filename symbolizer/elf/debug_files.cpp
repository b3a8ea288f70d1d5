#include "symbolizer/elf/debug_files.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/file.h"
#include "base/found_file.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxLinkBytes = 4096;
constexpr off_t kMaxChecksummedBytes = 256 << 20;
constexpr std::size_t kMaxDebugDataBytes = 32 << 20;
constexpr std::uint64_t kMaxXzMemory = 80 << 20;  // `xz -9` reserves 65 MB, but touches little.

std::optional<ElfFile> as_elf(Result<Fd> fd) {
  if (!fd) return std::nullopt;
  auto file = ElfFile::open(std::move(*fd));
  if (!file) return std::nullopt;
  return std::move(*file);
}

bool has_checksum(const Fd& fd, std::uint32_t expected) {
  std::array<unsigned char, 65536> piece;
  uLong sum = 0;
  for (off_t at = 0; at <= kMaxChecksummedBytes;) {
    const ssize_t count = ::pread(fd.get(), piece.data(), piece.size(), at);
    if (count <= 0) return count == 0 && sum == expected;
    sum = crc32_z(sum, piece.data(), static_cast<std::size_t>(count));
    at += count;
  }
  return false;
}

struct stat status_of_elf(const ElfFile& file) {
  struct stat status {};
  ::fstat(file.fd().get(), &status);
  return status;
}

std::string path_for_build_id(const std::string& id) {
  return "/usr/lib/debug/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
}

std::optional<ElfFile> find_by_build_id(const Fd& root, const std::string& id) {
  if (id.size() <= 2) return std::nullopt;
  return open_with_build_id(open_in_root(root, path_for_build_id(id)), id);
}

// Anyone can copy a build id, and put a file beside a program in a shared folder.
Result<Fd> open_if_trusted_by(const ElfFile& file, const Fd& root, const std::string& path) {
  TRY_VALUE(found, FoundFile::in_root(root, path));
  const uid_t owner = found.status().st_uid;
  const bool is_systems =
      path.starts_with("/usr/lib/debug/") && path.find("/../") == std::string::npos;
  if (!is_systems && owner != 0 && owner != ::geteuid() && owner != status_of_elf(file).st_uid) {
    return Error{path + " is another user's"};
  }
  return found.open();
}

std::string contents_of_link(const ElfFile& file, std::string_view name) {
  const ElfFile::Section* section = file.section(name);
  return section != nullptr ? file.contents(*section, kMaxLinkBytes).value_or("") : "";
}

struct DebugLink {
  std::vector<std::string> paths;
  std::uint32_t checksum = 0;
};

// The link holds a file name, padding and a CRC.
DebugLink read_debug_link(const ElfFile& file, const std::string& path) {
  const std::string bytes = contents_of_link(file, ".gnu_debuglink");
  const std::string name = bytes.substr(0, bytes.find('\0'));
  DebugLink link;
  if (bytes.size() <= name.size() + sizeof(link.checksum) || name.find('/') != std::string::npos) {
    return link;
  }
  std::memcpy(&link.checksum, &bytes[bytes.size() - sizeof(link.checksum)], sizeof(link.checksum));
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  link.paths = {folder + name, folder + ".debug/" + name, "/usr/lib/debug" + folder + name};
  return link;
}

std::optional<ElfFile> find_by_link(const Fd& root, const ElfFile& file, const std::string& path) {
  const DebugLink link = read_debug_link(file, path);
  for (const std::string& candidate : link.paths) {
    auto found = as_elf(open_if_trusted_by(file, root, candidate));
    // The link often has the stripped file's own name.
    if (!found ||
        (found->section(".symtab") == nullptr && found->section(".debug_info") == nullptr)) {
      continue;
    }
    if (file.build_id().empty() ? has_checksum(found->fd(), link.checksum)
                                : found->build_id() == file.build_id()) {
      return found;
    }
  }
  return std::nullopt;
}

bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

}  // namespace

std::optional<ElfFile> open_with_build_id(Result<Fd> fd, const std::string& build_id) {
  auto file = as_elf(std::move(fd));
  if (!file || build_id.empty() || file->build_id() != build_id) return std::nullopt;
  return file;
}

std::optional<SharedDwarfLink> shared_dwarf_link(const ElfFile& file) {
  const std::string link = contents_of_link(file, ".gnu_debugaltlink");
  const std::size_t end = link.find('\0');
  if (end == std::string::npos) return std::nullopt;
  return SharedDwarfLink{link.substr(0, end), absl::BytesToHexString(link.substr(end + 1))};
}

DebugFiles find_debug_files(const ElfFile& file, const std::string& path, const Fd& process_root) {
  const auto own_root = open_directory("/");
  std::vector<const Fd*> roots;
  if (process_root) roots.push_back(&process_root);
  if (own_root) roots.push_back(&*own_root);

  DebugFiles found;
  for (const Fd* root : roots) {
    if (found.main || file.section(".debug_info") != nullptr) break;
    found.main = find_by_build_id(*root, file.build_id());
    if (!found.main) found.main = find_by_link(*root, file, path);
  }
  const auto link = shared_dwarf_link(found.main ? *found.main : file);
  for (const Fd* root : roots) {
    if (!link || found.shared) break;
    found.shared = find_by_build_id(*root, link->build_id);
    if (!found.shared)
      found.shared =
          open_with_build_id(open_if_trusted_by(file, *root, link->path), link->build_id);
  }
  return found;
}

bool has_debug_files_of_its_own(const ElfFile& file, const std::string& path,
                                const Fd& process_root) {
  std::vector<std::string> paths = read_debug_link(file, path).paths;
  if (file.build_id().size() > 2) paths.push_back(path_for_build_id(file.build_id()));
  if (const auto link = shared_dwarf_link(file)) {
    paths.push_back(link->path);
    if (link->build_id.size() > 2) paths.push_back(path_for_build_id(link->build_id));
  }
  const auto own_root = open_directory("/");
  return !own_root || std::ranges::any_of(paths, [&](const std::string& candidate) {
    const auto theirs = FoundFile::in_root(process_root, candidate);
    if (!theirs || is_same_file(theirs->status(), status_of_elf(file))) return false;
    const auto ours = FoundFile::in_root(*own_root, candidate);
    return !ours || !is_same_file(theirs->status(), ours->status());
  });
}

std::optional<ElfFile> unpack_debug_data(const ElfFile& file) {
  const ElfFile::Section* section = file.section(".gnu_debugdata");
  const auto packed =
      section != nullptr ? file.contents(*section, kMaxDebugDataBytes) : std::nullopt;
  lzma_stream stream = LZMA_STREAM_INIT;
  if (!packed || lzma_stream_decoder(&stream, kMaxXzMemory, 0) != LZMA_OK) return std::nullopt;
  const absl::Cleanup end_stream = [&] { lzma_end(&stream); };
  stream.next_in = reinterpret_cast<const std::uint8_t*>(packed->data());
  stream.avail_in = packed->size();

  Fd unpacked{::memfd_create("debugdata", MFD_CLOEXEC)};
  std::array<char, 65536> piece;
  for (lzma_ret status = LZMA_OK; status != LZMA_STREAM_END;) {
    stream.next_out = reinterpret_cast<std::uint8_t*>(piece.data());
    stream.avail_out = piece.size();
    status = lzma_code(&stream, LZMA_FINISH);
    if ((status != LZMA_OK && status != LZMA_STREAM_END) || stream.total_out > kMaxDebugDataBytes ||
        !write_all(unpacked.get(), {piece.data(), piece.size() - stream.avail_out})) {
      return std::nullopt;
    }
  }
  return as_elf(std::move(unpacked));
}

}  // namespace jvmbpf
