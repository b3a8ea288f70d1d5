#include "userspace/runtimes/hotspot/agent/agent_channel.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <array>
#include <cstring>
#include <memory>

#include "base/file.h"
#include "userspace/runtimes/hotspot/attach/library.h"

namespace jvmbpf {
namespace {

std::string path_in_proc(std::string_view name) {
  return fmt::format("/memfd:{} (deleted)", tagged_name(name));
}

bool links_to(std::string_view path, int directory, const char* name) {
  std::array<char, 64> target{};
  return ::readlinkat(directory, name, target.data(), target.size() - 1) > 0 &&
         std::string_view{target.data()} == path;
}

// Only a memfd can carry this seal. So this is no file of the machine's that the process has
// tricked us into writing, and it can't shrink under our mapping.
bool is_sealed_memory(const Fd& file, std::size_t size) {
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  struct stat status {};
  struct statfs file_system {};
  return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && ::fstat(file.get(), &status) == 0 &&
         status.st_size >= static_cast<off_t>(size) && ::fstatfs(file.get(), &file_system) == 0 &&
         file_system.f_type == TMPFS_MAGIC;
}

}  // namespace

Result<Fd> open_agent_memory(Pid pid, std::string_view name, std::size_t size) {
  const std::string path = path_in_proc(name);
  const std::string descriptors = proc_path(pid, "fd/");
  const std::unique_ptr<DIR, DeleteWith<::closedir>> entries{::opendir(descriptors.c_str())};
  if (!entries) return Error::from_errno("cannot list", descriptors);
  while (const dirent* entry = ::readdir(entries.get())) {
    if (!links_to(path, ::dirfd(entries.get()), entry->d_name)) continue;
    TRY_VALUE(file, open_regular(descriptors + entry->d_name));
    if (!is_sealed_memory(file, size)) return Error{"its agent's channel is not sealed memory"};
    const std::string link = fmt::format("/proc/self/fd/{}", file.get());
    Fd writable{::open(link.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)};
    if (!writable) return Error::from_errno("cannot open its agent's channel");
    return writable;
  }
  return Error{"it has closed its agent's channel"};
}

bool has_agent(Pid pid) {
  const auto maps = read_file(proc_path(pid, "maps"));
  return maps && maps->find(path_in_proc(channel::kName)) != std::string::npos;
}

Result<void> RingReader::drain(channel::Control& control, std::byte* ring,
                               const AgentRecordHandler& handle) {
  const std::uint64_t head = control.head;
  const Error damaged{"its agent's channel is damaged"};
  if (head - tail_ > channel::kRingSize) return damaged;
  while (tail_ != head) {
    const std::size_t offset = tail_ % channel::kRingSize;
    channel::RecordHeader header{};
    __atomic_load(reinterpret_cast<channel::RecordHeader*>(ring + offset), &header,
                  __ATOMIC_ACQUIRE);
    if (raw(header.type) == 0) break;  // Still being written.
    const std::size_t span = channel::record_span(header.size);
    if (header.size > channel::kMaxRecordSize || span > head - tail_ ||
        span > channel::kRingSize - offset) {
      return damaged;
    }
    body_.assign(reinterpret_cast<const char*>(ring + offset + sizeof(header)), header.size);
    std::memset(ring + offset, 0, span);
    tail_ += span;
    control.tail = tail_;
    if (header.type != channel::RecordType::kPadding) handle(header.type, body_);
  }
  return {};
}

Result<AgentChannel> AgentChannel::open(Pid pid, const AgentRequest& request) {
  if (!has_agent(pid)) return Error{"it has no agent", ENOENT};
  TRY_VALUE(file, open_agent_memory(pid, channel::kName, channel::kSize));
  TRY_VALUE(memory, MappedMemory::map(file.get(), channel::kSize, PROT_READ | PROT_WRITE));
  ::madvise(memory.data(), memory.size(), MADV_DONTFORK);  // A child's copy would hold the lock.
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (::fcntl(file.get(), F_OFD_SETLK, &lock) != 0) {
    return Error{"its agent is serving another recorder", EBUSY};
  }
  request.write_to(*memory.data<channel::Control>());
  AgentChannel opened{std::move(file), std::move(memory)};
  opened.request(request.all_bits());
  return opened;
}

AgentChannel::~AgentChannel() {
  if (file_) request(0);
}

void AgentChannel::request(std::uint32_t wanted) {
  auto& control = *memory_.data<channel::Control>();
  control.wanted = wanted;
  request_ = ++control.request;
  ::syscall(SYS_futex, &control.request, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

void AgentChannel::ask_for_class(std::string_view name) {
  const auto index = static_cast<std::uint32_t>(asked_classes_.size());
  const std::uint32_t hash = channel::hash_of_class_name(name);
  if (index == channel::kMaxAskedClasses || !asked_classes_.insert(hash).second) return;
  auto& control = *memory_.data<channel::Control>();
  control.asked_classes[index] = hash;
  control.asked_class_count = index + 1;
}

std::optional<channel::State> AgentChannel::state() const {
  if (control().accepted != request_) return std::nullopt;
  return control().state.load();
}

Result<void> AgentChannel::drain(const AgentRecordHandler& handle) {
  if (!state()) return {};
  return reader_.drain(*memory_.data<channel::Control>(), memory_.data() + channel::kRingOffset,
                       handle);
}

}  // namespace jvmbpf
