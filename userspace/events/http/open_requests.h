#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bpf/http/abi.h"
#include "userspace/batch/batch.h"

namespace jvmbpf {

struct HttpRequest {
  std::uint32_t number = 0;  // On its connection.
  http_head head{};
  std::uint64_t process_key = 0;
  std::shared_ptr<ThreadSlot> thread;  // That served it longest, or else read it.
  Pid tid{};                           // These two are that thread's.
  std::uint64_t virtual_id = 0;
  TimeRange served;  // Between two of that thread's calls on its socket.
  std::uint16_t cpu = 0;
  Nanos alone_since = 0;    // As the connection's only open request.
  Nanos last_unframed = 0;  // The time of its last HTTP_UNFRAMED.
  std::uint32_t status = 0;
};

enum class RequestEnd : std::uint8_t { kEnded, kUnfinished, kLost };

// Pairs the kernel side's records, any of which may be missing, into requests.
class OpenRequests {
 public:
  using Ended = std::function<void(const HttpRequest&, RequestEnd, Nanos time)>;
  static constexpr std::size_t kMostOpen = 100'000;
  static constexpr std::size_t kMostPipelined = 1000;

  // `thread` is null for HTTP_CLOSED.
  void add(const http_record& record, std::uint64_t process_key,
           const std::shared_ptr<ThreadSlot>& thread, const Ended& ended);

  struct Probe {
    std::uint64_t socket;
    std::uint64_t first_seen;
    std::uint32_t oldest;  // Its oldest open request.
  };
  [[nodiscard]] std::vector<Probe> open_since(Nanos time) const;
  // The virtual threads of a process's open requests, those of the oldest first.
  [[nodiscard]] std::vector<std::uint64_t> virtual_threads(std::uint64_t process_key) const;
  // If that request is still the oldest, the record of its end was lost.
  void give_up(const Probe& probe, const Ended& ended);
  void finish(Nanos time, const Ended& ended);

 private:
  struct Connection {
    std::uint64_t first_seen = 0;
    std::vector<HttpRequest> open;  // Oldest first.
  };
  // `how` is for those whose end could have been seen.
  void end_first(Connection& connection, std::size_t count, RequestEnd how, Nanos time,
                 const Ended& ended);

  absl::flat_hash_map<std::uint64_t, Connection> by_socket_;  // Those with an open request.
  std::size_t open_ = 0;
};

}  // namespace jvmbpf
