#include "userspace/record/agent/library.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "base/embedded.h"
#include "base/file.h"

EMBEDDED_FILE(jvmbpf_agent_library)

namespace jvmbpf {

std::string_view agent_library() { return jvmbpf_agent_library(); }

Result<void> create_agent_file(const Fd& directory, const std::string& name, unsigned mode) {
  const Fd file{
      ::openat(directory.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
  if (!file) return Error::from_errno("cannot create a file");
  ::fchmod(file.get(), mode);  // Whatever the umask, the JVM's user has to read it.
  auto written = write_all(file.get(), agent_library());
  if (!written) ::unlinkat(directory.get(), name.c_str(), 0);
  return written;
}

Result<std::string> install_agent(const std::string& directory) {
  constexpr const char* kName = "libjvmbpf-agent.so";
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) return Error{fmt::format("cannot create {}: {}", directory, error.message())};
  TRY_VALUE(handle, open_directory(directory));

  // A JVM that has mapped an earlier file of this name keeps that one.
  const std::string draft = fmt::format(".{}.{}", kName, ::getpid());
  if (const auto created = create_agent_file(handle, draft, 0644); !created) {
    return created.error().with_context(directory);
  }
  const std::string path = (std::filesystem::absolute(directory, error) / kName).lexically_normal();
  if (::renameat(handle.get(), draft.c_str(), handle.get(), kName) != 0) {
    const Error failure = Error::from_errno("cannot replace", path);
    ::unlinkat(handle.get(), draft.c_str(), 0);
    return failure;
  }
  return path;
}

}  // namespace jvmbpf
