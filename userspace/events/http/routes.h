#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>

namespace jvmbpf {

// Names the requests of one process, with few names however many paths its clients ask for.
class Routes {
 public:
  static constexpr std::size_t kMostChildren = 100;  // Of one path.
  static constexpr std::size_t kMostPaths = 1000;

  struct Request {
    std::string_view name;  // The method, a space and the path.
    bool is_cut = false;
    bool was_found = true;  // If not, it adds no route: scanners would use them all up.
  };
  // Such as `GET /orders/{id}`. A segment past the limits is `{other}`.
  std::string route_of(const Request& request);

 private:
  // False if it is `{other}`.
  bool add_segment(std::string& route, std::string_view segment, bool may_be_new);

  absl::flat_hash_map<std::string, std::size_t> children_;  // By each start of a route.
};

}  // namespace jvmbpf
