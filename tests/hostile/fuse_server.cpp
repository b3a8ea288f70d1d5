#include "tests/hostile/fuse_server.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/fuse.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include "base/fd.h"
#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

template <typename T>
std::string fuse_bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

fuse_attr attributes_of_node(std::uint64_t node, const std::string& contents) {
  const std::uint32_t type = node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG;
  return {.ino = node, .size = contents.size(), .mode = type | 0755, .nlink = 1};
}

Result<std::string> answer_request(const fuse_in_header& request, const char* body,
                                   const std::string& contents) {
  switch (request.opcode) {
    case FUSE_INIT:
      return fuse_bytes(fuse_init_out{.major = FUSE_KERNEL_VERSION, .minor = 31});
    case FUSE_LOOKUP: {
      if (std::strchr(body, '.') != nullptr) return Error{"", ENOENT};  // The loader looks here.
      const std::uint64_t node = std::hash<std::string_view>{}(body) % 1'000'000 + 2;
      return fuse_bytes(fuse_entry_out{.nodeid = node, .attr = attributes_of_node(node, contents)});
    }
    case FUSE_GETATTR:
      return fuse_bytes(fuse_attr_out{.attr = attributes_of_node(request.nodeid, contents)});
    case FUSE_STATFS:
      return fuse_bytes(fuse_statfs_out{.st = {.namelen = 255}});
    case FUSE_OPEN:
      return fuse_bytes(fuse_open_out{});
    case FUSE_READ: {
      fuse_read_in range{};
      std::memcpy(&range, body, sizeof(range));
      return contents.substr(std::min<std::size_t>(range.offset, contents.size()), range.size);
    }
    case FUSE_FLUSH:
    case FUSE_RELEASE:
      return std::string{};
    default:
      return Error{"", ENOSYS};
  }
}

void serve_fuse(const std::string& path, const std::string& contents, Mock::Shared& shared) {
  const Fd device{::open("/dev/fuse", O_RDWR | O_CLOEXEC)};
  const std::string options =
      fmt::format("fd={},rootmode=40000,user_id=0,group_id=0,allow_other", device.get());
  if (::mount("mock", path.c_str(), "fuse", 0, options.c_str()) != 0) throw_errno("mount", path);
  shared.ready = true;
  for (std::vector<char> buffer(1 << 20); ::read(device.get(), buffer.data(), buffer.size()) > 0;) {
    fuse_in_header request{};
    std::memcpy(&request, buffer.data(), sizeof(request));
    if (shared.ordered) {
      ++shared.count;
      continue;
    }
    const auto answer = answer_request(request, &buffer[sizeof(request)], contents);
    const std::string body = answer ? *answer : "";
    const std::string reply = fuse_bytes(fuse_out_header{
                                  static_cast<std::uint32_t>(sizeof(fuse_out_header) + body.size()),
                                  answer ? 0 : -answer.error().code(), request.unique}) +
                              body;
    // The kernel refuses an answer to a request that takes none.
    [[maybe_unused]] const ssize_t written = ::write(device.get(), reply.data(), reply.size());
  }
}

}  // namespace

FuseServer::FuseServer(const std::string& contents)
    : server_("fuse", [&](Mock::Shared& shared) { serve_fuse(path(), contents, shared); }) {}

FuseServer::~FuseServer() {
  end();
  ::umount2(path().c_str(), MNT_DETACH);
}

}  // namespace jvmbpf::test
