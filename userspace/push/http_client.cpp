#include "userspace/push/http_client.h"

#include <re2/re2.h>

#include <algorithm>
#include <ctime>

#include "base/curl.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kLongestResponse = 64 << 10;
constexpr std::int64_t kLongestRetryAfterSeconds = 3600;

// The header has a number of seconds, or a date.
std::int64_t seconds_until_retry(const std::string& head) {
  std::string value;
  std::int64_t seconds = 0;
  std::tm date{};
  if (!RE2::PartialMatch(head, R"((?im)^retry-after: *([^\r\n]*))", &value)) return 0;
  if (RE2::FullMatch(value, R"((\d+) *)", &seconds)) return seconds;
  if (::strptime(value.c_str(), "%a, %d %b %Y %T", &date) == nullptr) return 0;
  return ::timegm(&date) - std::time(nullptr);
}

}  // namespace

Result<HttpResponse> HttpClient::post(const std::vector<std::string>& headers,
                                      const std::string& body,
                                      const std::function<bool()>& give_up) const {
  Curl curl{url};
  curl.post(body).set("connect-timeout", "10").set("max-time", "60");
  for (const std::string& line : headers) curl.set("header", line);
  // A folder with no certificates takes the place of the system's.
  if (!ca_file.empty()) curl.set("cacert", ca_file).set("capath", "/proc/self/fdinfo");

  HttpResponse response;
  const auto keep = [&](std::string_view piece) -> Result<void> {
    response.body += piece.substr(0, kLongestResponse - response.body.size());
    return {};
  };
  TRY_VALUE(head, curl.run(keep, give_up));
  if (!RE2::PartialMatch(head, R"(^HTTP/\S+ (\d+))", &response.status)) {
    return Error{"the answer is not HTTP"};
  }
  response.retry_after =
      std::clamp<std::int64_t>(seconds_until_retry(head), 0, kLongestRetryAfterSeconds) * kSecond;
  return response;
}

}  // namespace jvmbpf
