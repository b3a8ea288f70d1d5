#pragma once

#include <map>
#include <vector>

#include "symbolizer/hotspot/java_locks.h"
#include "symbolizer/unwind/host_walker.h"

namespace jvmbpf {

// A virtual thread that is on no carrier.
struct UnmountedThread {
  std::uint64_t id = 0;
  std::string name{};
  Nanos seen_at = 0;
  bool is_runnable = false;         // So it waits for a carrier.
  bool has_yielded = false;         // So its leaf must be Continuation.yield0.
  std::vector<raw_frame> frames{};  // None if it has not started.
  stop_reason stop = STOP_ROOT;
  std::optional<AwaitedLock> lock{};
  std::vector<std::uint64_t> locked{};  // As JavaLocks::locked_by().
  double stands_for = 1;                // How many threads.

  [[nodiscard]] std::string_view bytes_of_frames() const {
    return {reinterpret_cast<const char*>(frames.data()), std::span{frames}.size_bytes()};
  }
};

// Reads their stacks from the heap, while the JVM runs. It borrows its arguments.
class UnmountedThreads {
 public:
  UnmountedThreads(JavaObjects& objects, ThreadContainers& containers, JavaLocks& locks,
                   const hotspot_layout& layout)
      : objects_(objects), containers_(containers), locks_(locks), layout_(layout) {}

  struct Sample {
    std::vector<UnmountedThread> threads;
    std::size_t visited = 0;  // With the mounted ones.
  };
  // `process_key` is as in WalkInput. Nothing if a collection got in the way.
  std::optional<Sample> sample(const ThreadContainers::Request& request, HostWalker& walker,
                               std::uint64_t process_key, std::uint32_t max_depth);

 private:
  enum class State : std::uint8_t {
    kMounted,
    kNew,
    kParked,
    kYielded,
    kWaiting,
    kBlocked,
    kUnblocked
  };
  // The frames of one StackChunk, from two words below the top one.
  struct Chunk {
    std::uint64_t address;
    std::string bytes;
    bool operator==(const Chunk& other) const { return bytes == other.bytes; }
  };
  struct Walker;

  [[nodiscard]] State state_of(const JavaObject& thread);
  [[nodiscard]] std::optional<std::vector<Chunk>> chunks_from(JavaObject chunk) const;
  // False if it is mounted.
  bool read(JavaObject thread, const Walker& walker, UnmountedThread& out);

  JavaObjects& objects_;
  ThreadContainers& containers_;
  JavaLocks& locks_;
  const hotspot_layout& layout_;
  std::map<std::int32_t, State> states_;
  std::int32_t suspended_bit_ = 0;
};

}  // namespace jvmbpf
