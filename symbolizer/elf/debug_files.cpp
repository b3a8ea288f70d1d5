#include "symbolizer/elf/debug_files.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <vector>

#include "base/file.h"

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

std::optional<ElfFile> find_by_build_id(const Fd& root, const std::string& id) {
  if (id.size() <= 2) return std::nullopt;
  const std::string path =
      "/usr/lib/debug/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
  return open_with_build_id(open_in_root(root, path), id);
}

std::string contents_of_link(const ElfFile& file, std::string_view name) {
  const ElfFile::Section* section = file.section(name);
  return section != nullptr ? file.contents(*section, kMaxLinkBytes).value_or("") : "";
}

// The link holds a file name, padding and a CRC.
std::optional<ElfFile> find_by_link(const Fd& root, const ElfFile& file, const std::string& path) {
  const std::string link = contents_of_link(file, ".gnu_debuglink");
  const std::string name = link.substr(0, link.find('\0'));
  std::uint32_t checksum = 0;
  if (link.size() <= name.size() + sizeof(checksum) || name.find('/') != std::string::npos) {
    return std::nullopt;
  }
  std::memcpy(&checksum, &link[link.size() - sizeof(checksum)], sizeof(checksum));
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  for (const std::string& place : {folder, folder + ".debug/", "/usr/lib/debug" + folder}) {
    auto found = as_elf(open_in_root(root, place + name));
    // The link often has the stripped file's own name.
    if (!found ||
        (found->section(".symtab") == nullptr && found->section(".debug_info") == nullptr)) {
      continue;
    }
    if (file.build_id().empty() ? has_checksum(found->fd(), checksum)
                                : found->build_id() == file.build_id()) {
      return found;
    }
  }
  return std::nullopt;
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
      found.shared = open_with_build_id(open_in_root(*root, link->path), link->build_id);
  }
  return found;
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
