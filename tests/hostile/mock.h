#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "base/mapped_memory.h"
#include "base/types.h"

// Processes that misbehave as any user's could.
namespace jvmbpf::test {

constexpr unsigned kMockUser = 4321;

// A fork of the test, killed with this object.
class Mock {
 public:
  // What the two tell each other.
  struct Shared {
    std::atomic<bool> ready;
    std::atomic<bool> ordered;
    std::atomic<std::uint64_t> count;
  };

  // Returns once `body` has set `ready`.
  Mock(const char* name, const std::function<void(Shared&)>& body);
  Mock(const Mock&) = delete;
  ~Mock();

  [[nodiscard]] Pid pid() const { return static_cast<Pid>(pid_); }
  [[nodiscard]] Shared& shared() const { return *memory_.data<Shared>(); }
  void kill() const;

 private:
  MappedMemory memory_;
  int pid_;
};

// The rest are for a Mock's body.

// A new tmpfs there, which only this process sees.
void mount_private_tmpfs(const std::string& directory);
void become_mock_user();
void map_as_code(const std::string& path);
std::string own_perf_map_path();

// Loads the default JDK's libjvm, and makes it look as if it had started. Its variables all point
// into memory that is full of more such pointers. Returns the address of its vmStructs table.
void* pose_as_a_started_jvm();

// Takes a fifth of a core in code that no file backs, for ever.
[[noreturn]] void run_generated_code(
    Mock::Shared& shared, const std::function<void()>& between = [] {});
[[noreturn]] void sleep_for_ever(Mock::Shared& shared);

}  // namespace jvmbpf::test
