#include "userspace/runtimes/hotspot/attach/library.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "base/embedded.h"
#include "base/file.h"
#include "jvm-agent/build_tag.h"

EMBEDDED_FILE(jvmbpf_agent_library)
EMBEDDED_FILE(jvmbpf_api_jar)

namespace jvmbpf {
namespace {

Result<void> create_new_file(const Fd& directory, const std::string& name, unsigned mode,
                             std::string_view bytes) {
  const Fd file{
      ::openat(directory.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
  if (!file) return Error::from_errno("cannot create a file");
  ::fchmod(file.get(), mode);  // Whatever the umask, the JVM's user has to read it.
  auto written = write_all(file.get(), bytes);
  if (!written) ::unlinkat(directory.get(), name.c_str(), 0);
  return written;
}

// Gives the file's absolute path.
Result<std::string> install_file(const std::string& directory, const char* name, unsigned mode,
                                 std::string_view bytes) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error)
    return Error{fmt::format("cannot create {}: {}", directory, error.message()), error.value()};
  TRY_VALUE(handle, open_directory(directory));

  // A process that has mapped an earlier file of this name keeps that one.
  const std::string draft = fmt::format(".{}.{}", name, ::getpid());
  if (const auto created = create_new_file(handle, draft, mode, bytes); !created) {
    return created.error().with_context(directory);
  }
  const std::string path = (std::filesystem::absolute(directory, error) / name).lexically_normal();
  if (::renameat(handle.get(), draft.c_str(), handle.get(), name) != 0) {
    const Error failure = Error::from_errno("cannot replace", path);
    ::unlinkat(handle.get(), draft.c_str(), 0);
    return failure;
  }
  return path;
}

}  // namespace

std::string_view agent_library() { return jvmbpf_agent_library(); }

std::string tagged_name(std::string_view name) {
  return fmt::format("{}-{}", name, build_tag_of(agent_library().data()).data());
}

Result<void> create_agent_file(const Fd& directory, const std::string& name, unsigned mode) {
  return create_new_file(directory, name, mode, agent_library());
}

Result<std::string> install_agent(const std::string& directory) {
  return install_file(directory, "libjvmbpf-agent.so", 0644, agent_library());
}

Result<void> install_jar_and_program(const std::string& directory) {
  TRY(install_file(directory, "jvmbpf.jar", 0644, jvmbpf_api_jar()));
  TRY_VALUE(program, read_file("/proc/self/exe", std::size_t{1} << 30));
  TRY(install_file(directory, "jvmbpf", 0755, program));
  return {};
}

}  // namespace jvmbpf
