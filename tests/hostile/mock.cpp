#include "tests/hostile/mock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <random>
#include <span>

#include "base/clock.h"
#include "base/file.h"
#include "tests/support/jdk.h"
#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

// Counts its argument down to zero.
#ifdef __aarch64__
constexpr std::uint32_t kCountdown[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};  // subs, b.ne, ret
#else
constexpr std::uint8_t kCountdown[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};  // dec, jnz, ret
#endif

MappedMemory memory_shared_with_forks() {
  const Fd file{::memfd_create("mock", MFD_CLOEXEC)};
  if (::ftruncate(file.get(), sizeof(Mock::Shared)) != 0) throw_errno("ftruncate");
  return must(MappedMemory::map(file.get(), sizeof(Mock::Shared), PROT_READ | PROT_WRITE));
}

std::string default_libjvm() {
  for (const auto& entry : std::filesystem::recursive_directory_iterator{default_jdk().home}) {
    if (entry.path().native().ends_with("/server/libjvm.so")) return entry.path();
  }
  throw std::runtime_error("no libjvm.so in " + default_jdk().home);
}

std::span<std::uint64_t> make_maze_of_pointers(std::mt19937_64& random) {
  constexpr std::size_t kWords = 1 << 16;
  const std::span maze{new std::uint64_t[kWords], kWords};
  for (std::uint64_t& word : maze) {
    const auto pointer = reinterpret_cast<std::uint64_t>(&maze[random() % kWords]);
    word = random() % 4 == 0 ? random() >> (random() % 64) : pointer;
  }
  return maze;
}

}  // namespace

Mock::Mock(const char* name, const std::function<void(Shared&)>& body)
    : memory_(memory_shared_with_forks()), pid_(::fork()) {
  if (pid_ < 0) throw_errno("fork");
  if (pid_ == 0) {
    ::prctl(PR_SET_NAME, name);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      body(shared());
    } catch (const std::exception& failure) {
      std::fprintf(stderr, "%s: %s\n", name, failure.what());
    }
    ::_exit(1);
  }
  wait_until(
      [&] {
        if (::waitpid(pid_, nullptr, WNOHANG) != 0) throw std::runtime_error("a mock has failed");
        return shared().ready.load();
      },
      name);
}

Mock::~Mock() {
  kill();
  ::waitpid(pid_, nullptr, 0);
}

void Mock::kill() const { ::kill(pid_, SIGKILL); }

void mount_private_tmpfs(const std::string& directory) {
  if (::unshare(CLONE_NEWNS) != 0 ||
      ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      ::mount("tmpfs", directory.c_str(), "tmpfs", 0, nullptr) != 0) {
    throw_errno("cannot mount", directory);
  }
}

void become_mock_user() {
  if (::setgroups(0, nullptr) != 0 || ::setgid(kMockUser) != 0 || ::setuid(kMockUser) != 0) {
    throw_errno("setuid");
  }
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // A change of user clears it.
}

void map_as_code(const std::string& path) {
  const Fd file = must(open_read_only(path));
  if (::mmap(nullptr, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0) == MAP_FAILED) {
    throw_errno("cannot map", path);
  }
}

std::string own_perf_map_path() { return "/tmp/perf-" + std::to_string(::getpid()) + ".map"; }

void* pose_as_a_started_jvm() {
  void* library = ::dlopen(default_libjvm().c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(::dlerror());
  const auto number = [&](const std::string& name) {
    return *static_cast<std::uint64_t*>(::dlsym(library, ("gHotSpotVMStruct" + name).c_str()));
  };
  char* const table = *static_cast<char**>(::dlsym(library, "gHotSpotVMStructs"));
  std::mt19937_64 random{1};
  const auto maze = make_maze_of_pointers(random);
  const Fd memory{::open("/proc/self/mem", O_WRONLY | O_CLOEXEC)};  // Some are read-only.
  for (const char* entry = table;; entry += number("EntryArrayStride")) {
    const auto column = [&](const std::string& name) {
      return *reinterpret_cast<const char* const*>(entry + number("Entry" + name + "Offset"));
    };
    if (column("TypeName") == nullptr) return table;
    const auto address = reinterpret_cast<off_t>(column("Address"));
    if (address == 0) continue;
    const bool counts_threads = column("FieldName") == std::string_view{"_number_of_threads"};
    const std::string_view type = column("TypeString") != nullptr ? column("TypeString") : "";
    if (!counts_threads && !type.ends_with('*') && type != "address") continue;
    const std::uint64_t value =
        counts_threads ? 100 : reinterpret_cast<std::uint64_t>(&maze[random() % maze.size()]);
    if (::pwrite(memory.get(), &value, counts_threads ? 4 : 8, address) < 0) throw_errno("pwrite");
  }
}

void run_generated_code(Mock::Shared& shared, const std::function<void()>& between) {
  auto* code = static_cast<char*>(::mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memcpy(code, kCountdown, sizeof(kCountdown));
  __builtin___clear_cache(code, code + sizeof(kCountdown));
  for (shared.ready = true;; ::usleep(8000)) {
    between();
    for (const Nanos end = now() + 2 * kMillisecond; now() < end;) {
      reinterpret_cast<void (*)(long)>(code)(100'000);
    }
  }
}

void sleep_for_ever(Mock::Shared& shared) {
  for (shared.ready = true;;) ::pause();
}

}  // namespace jvmbpf::test
