#include "userspace/events/http/routes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

namespace jvmbpf {
namespace {

// Not `v2`, `oauth2` or `2fa`. Tokens, addresses and whatever had to be escaped count as ids.
bool looks_like_id(std::string_view segment) {
  const auto count = [&](auto is) {
    return static_cast<std::size_t>(std::ranges::count_if(segment, is));
  };
  const std::size_t size = segment.size(), digits = count(absl::ascii_isdigit);
  const std::size_t plain = count([](unsigned char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view{"-._*"}.find(letter) != std::string::npos;
  });
  return plain < size || size > 40 || digits >= 3 || (digits > 0 && size >= 20) ||
         (digits > 0 && count(absl::ascii_isalpha) == 0) ||
         (size >= 8 && count(absl::ascii_isxdigit) == size);
}

}  // namespace

bool Routes::add_segment(std::string& route, std::string_view segment, bool may_be_new) {
  const std::size_t parent = route.size();
  route += segment;
  if (children_.contains(route)) return true;
  if (may_be_new && children_.size() < kMostPaths) {
    if (std::size_t& siblings = children_[route.substr(0, parent)]; siblings < kMostChildren) {
      ++siblings;
      children_.emplace(route, 0);
      return true;
    }
  }
  route.resize(parent);
  route += segment.starts_with('/') ? "/{other}" : "{other}";
  return false;
}

std::string Routes::route_of(const Request& request) {
  const std::size_t space = std::min(request.name.find(' '), request.name.size());
  std::string route;
  add_segment(route, request.name.substr(0, space), true);
  route += ' ';
  const std::string_view path = request.name.substr(std::min(space + 1, request.name.size()));
  if (path == "*") return route + "*";
  std::vector<absl::string_view> segments =
      absl::StrSplit(absl::string_view{path.data(), path.size()}, '/');
  if (segments.size() == 1) segments.emplace_back();
  if (request.is_cut) segments.back() = "...";  // Too little may be left to know an id by.
  bool was_other = false;
  for (auto each = segments.begin() + 1; each != segments.end(); ++each) {
    const std::string_view segment{each->data(), each->size()};
    const bool is_known = add_segment(
        route, "/" + std::string{looks_like_id(segment) ? "{id}" : segment}, request.was_found);
    if (!is_known && (was_other || !request.was_found || children_.size() >= kMostPaths)) break;
    was_other |= !is_known;
  }
  return route;
}

}  // namespace jvmbpf
