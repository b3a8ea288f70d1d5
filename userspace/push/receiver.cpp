#include "userspace/push/receiver.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "base/curl.h"
#include "base/text.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kLongestComplaint = 400;

std::string endpoint_url(std::string url, const std::string& path) {
  while (url.ends_with('/')) url.pop_back();
  return url.ends_with(path) ? url : url + path;
}

}  // namespace

Result<Receiver> Receiver::create(const ReceiverOptions& receiver, const PushOptions& options) {
  if (const auto curl = Curl::check_installed(); !curl)
    return curl.error().with_context("cannot upload");
  return Receiver{receiver,
                  options.tenant,
                  {endpoint_url(receiver.url, receiver.protocol->path), options.ca_file}};
}

Delivery Receiver::send(const std::string& body, const std::function<bool()>& give_up) {
  // Each time, so that a token can be replaced without a restart.
  const auto secrets = read_secret_headers(options_.secret_headers);
  if (!secrets) return {.reason = secrets.error().message()};
  std::vector<std::string> headers = protocol().headers;
  if (!tenant_.empty()) headers.push_back("X-Scope-OrgID: " + tenant_);
  headers.insert(headers.end(), secrets->begin(), secrets->end());

  const auto response = client_.post(headers, body, give_up);
  if (!response) return {.reason = response.error().message()};
  const long status = response->status;
  const bool success = status / 100 == 2;
  const std::string complaint = protocol().complaint(success, response->body);
  using enum Delivery::Verdict;
  if (success && complaint.empty()) return {kAccepted, status};
  const std::string words =
      printable(without_secrets(std::string{absl::StripAsciiWhitespace(complaint)}, *secrets));
  return {protocol().is_retried(status) ? kTryAgain : kRefused, status, response->retry_after,
          fmt::format("HTTP {}{}{}", status, words.empty() ? "" : ": ",
                      truncate_utf8(words, kLongestComplaint))};
}

}  // namespace jvmbpf
