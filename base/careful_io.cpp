#include "base/careful_io.h"

#include <fcntl.h>

#include <array>
#include <climits>

#include "base/file.h"
#include "base/stand_in.h"

namespace jvmbpf {
namespace {

Result<ErrandOutput> open_errand(const ErrandInput& input) {
  Fd fd{::openat(input.fd, input.text.c_str(), static_cast<int>(input.amount) | O_CLOEXEC)};
  if (!fd) return Error::from_errno("cannot open", input.text);
  return ErrandOutput{.fd = std::move(fd)};
}

Result<ErrandOutput> read_file_errand(const ErrandInput& input) {
  TRY_VALUE(opened, open_errand({.fd = input.fd, .text = input.text, .amount = O_RDONLY}));
  auto bytes = read_all(opened.fd, input.amount);
  if (!bytes) return bytes.error().with_context(input.text);
  return ErrandOutput{std::move(*bytes)};
}

Result<ErrandOutput> read_link_errand(const ErrandInput& input) {
  std::array<char, PATH_MAX> target{};
  if (::readlinkat(input.fd, input.text.c_str(), target.data(), target.size() - 1) < 0) {
    return Error::from_errno("cannot read", input.text);
  }
  return ErrandOutput{target.data()};
}

bool read_exactly_at(int fd, std::uint64_t position, void* out, std::size_t size) {
  return ::pread(fd, out, size, static_cast<off_t>(position)) == static_cast<ssize_t>(size);
}

Result<ErrandOutput> read_memory_errand(const ErrandInput& input) {
  std::string bytes(input.amount, '\0');
  if (!read_exactly_at(input.fd, input.position, bytes.data(), bytes.size())) return Error{""};
  return ErrandOutput{std::move(bytes)};
}

}  // namespace

Result<Fd> open_carefully(int directory, const std::string& path, int flags) {
  TRY_VALUE(output, run_errand(open_errand, {directory, path, 0, static_cast<unsigned>(flags)}));
  return std::move(output.fd);
}

Result<std::string> read_file_carefully(int directory, const std::string& path, std::size_t limit) {
  TRY_VALUE(output, run_errand(read_file_errand, {directory, path, 0, limit}));
  return std::move(output.bytes);
}

Result<std::string> read_link_carefully(int directory, const std::string& path) {
  TRY_VALUE(output, run_errand(read_link_errand, {directory, path}));
  return std::move(output.bytes);
}

bool read_memory_carefully(const Fd& memory, ServedMappingCheck& served, std::uint64_t address,
                           void* out, std::size_t size) {
  if (!needs_stand_ins() || served.maps_none()) {
    return read_exactly_at(memory.get(), address, out, size);
  }
  const auto output = run_errand(read_memory_errand, {memory.get(), "", address, size});
  return output && output->bytes.copy(static_cast<char*>(out), size) == size;
}

}  // namespace jvmbpf
