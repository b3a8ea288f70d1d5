#include "userspace/events/http/open_requests.h"

#include <algorithm>
#include <span>

namespace jvmbpf {
namespace {

// With several open at once, a thread may be working on any of them.
void note_serving(HttpRequest& request, const http_record& record,
                  const std::shared_ptr<ThreadSlot>& thread) {
  const TimeRange served{std::max(static_cast<Nanos>(record.serving_since), request.alone_since),
                         static_cast<Nanos>(record.thread.time)};
  if (served.to - served.from <= request.served.to - request.served.from) return;
  request.served = served;
  request.thread = thread;
  request.tid = Pid{record.thread.tid};
  request.virtual_id = record.virtual_id;
}

}  // namespace

void OpenRequests::end_first(Connection& connection, std::size_t count, RequestEnd how, Nanos time,
                             const Ended& ended) {
  for (const HttpRequest& request : std::span{connection.open}.first(count)) {
    if (request.last_unframed != 0 && how != RequestEnd::kUnfinished) {
      ended(request, RequestEnd::kEnded, request.last_unframed);
    } else {
      ended(request, how, time);
    }
  }
  connection.open.erase(connection.open.begin(),
                        connection.open.begin() + static_cast<std::ptrdiff_t>(count));
  open_ -= count;
  if (count > 0 && !connection.open.empty()) connection.open.front().alone_since = time;
}

void OpenRequests::add(const http_record& record, std::uint64_t process_key,
                       const std::shared_ptr<ThreadSlot>& thread, const Ended& ended) {
  const auto time = static_cast<Nanos>(record.thread.time);
  Connection& connection = by_socket_[record.socket];
  std::vector<HttpRequest>& open = connection.open;
  const bool is_same = std::exchange(connection.first_seen, record.first_seen) == record.first_seen;
  const auto unanswered = std::ranges::find_if(open, [&](const HttpRequest& request) {
    return is_same && static_cast<std::int32_t>(request.number - record.replies) >= 0;
  });
  end_first(connection, unanswered - open.begin(), RequestEnd::kLost, time, ended);

  if (!open.empty() && open.front().number == record.replies) {
    HttpRequest& oldest = open.front();
    if (thread && record.requests - record.replies == 1) note_serving(oldest, record, thread);
    if (record.status != 0) oldest.status = record.status;
    if (record.kind == HTTP_UNFRAMED) oldest.last_unframed = time;
    if (record.kind == HTTP_REPLIED) end_first(connection, 1, RequestEnd::kEnded, time, ended);
  }
  if (record.kind == HTTP_CLOSED) {
    end_first(connection, open.size(), RequestEnd::kEnded, time, ended);
  } else if (record.kind == HTTP_REQUEST) {
    HttpRequest request{.number = record.requests,
                        .head = record.head,
                        .process_key = process_key,
                        .thread = thread,
                        .virtual_id = record.virtual_id,
                        .cpu = record.thread.cpu,
                        .alone_since = time};
    if (open_ < kMostOpen && open.size() < kMostPipelined) {
      ++open_;
      open.push_back(std::move(request));
    } else {
      ended(request, RequestEnd::kLost, time);
    }
  }
  if (open.empty()) by_socket_.erase(record.socket);
}

std::vector<OpenRequests::Probe> OpenRequests::open_since(Nanos time) const {
  std::vector<Probe> probes;
  for (const auto& [socket, connection] : by_socket_) {
    const HttpRequest& oldest = connection.open.front();
    if (static_cast<Nanos>(oldest.head.read_at) > time) continue;
    probes.push_back({socket, connection.first_seen, oldest.number});
  }
  return probes;
}

std::vector<std::uint64_t> OpenRequests::virtual_threads(std::uint64_t process_key) const {
  constexpr std::size_t kMost = 256;
  std::vector<const HttpRequest*> requests;
  for (const auto& [socket, connection] : by_socket_) {
    const HttpRequest& oldest = connection.open.front();
    if (oldest.virtual_id != 0 && oldest.process_key == process_key) requests.push_back(&oldest);
  }
  const auto last =
      requests.begin() + static_cast<std::ptrdiff_t>(std::min(requests.size(), kMost));
  std::ranges::partial_sort(requests, last, {},
                            [](const HttpRequest* each) { return each->head.read_at; });
  std::vector<std::uint64_t> ids;
  std::ranges::transform(requests.begin(), last, std::back_inserter(ids), &HttpRequest::virtual_id);
  return ids;
}

void OpenRequests::give_up(const Probe& probe, const Ended& ended) {
  const auto found = by_socket_.find(probe.socket);
  if (found == by_socket_.end()) return;
  Connection& connection = found->second;
  if (connection.first_seen != probe.first_seen || connection.open.front().number != probe.oldest) {
    return;
  }
  end_first(connection, connection.open.size(), RequestEnd::kLost, 0, ended);
  by_socket_.erase(found);
}

void OpenRequests::finish(Nanos time, const Ended& ended) {
  for (auto& [socket, connection] : std::exchange(by_socket_, {})) {
    end_first(connection, connection.open.size(), RequestEnd::kUnfinished, time, ended);
  }
}

}  // namespace jvmbpf
