#include "base/curl.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host_program.h"

namespace jvmbpf {
namespace {

// Not curl's own message, which can quote a proxy's password.
std::string meaning_of_curl_status(int status) {
  switch (status) {
    case 5:
      return "the proxy's name is unknown";
    case 6:
      return "the host's name is unknown";
    case 7:
      return "cannot connect to the server";
    case 28:
      return "it timed out";
    case 35:
      return "the TLS handshake failed";
    case 51:
    case 60:
      return "the server's certificate is not trusted";
    case 52:
    case 55:
    case 56:
      return "the connection broke";
    case 77:
      return "the certificates to trust can't be read";
    case kProgramNotFound:
      return "curl is not installed";
    default:
      return fmt::format("curl failed with status {}, which `man curl` explains", status);
  }
}

}  // namespace

Curl& Curl::set(std::string_view option, std::string_view value) {
  options_ += fmt::format(
      "{} = \"{}\"\n", option,
      absl::StrReplaceAll(std::string{value},
                          {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"\r", "\\r"}}));
  return *this;
}

Curl& Curl::set(std::string_view option) {
  options_ += fmt::format("{}\n", option);
  return *this;
}

Curl& Curl::post(std::string_view body) {
  body_ = body;
  return set("data-binary", "@/proc/self/fd/4");
}

Result<std::string> Curl::run(std::function<Result<void>(std::string_view)> take_body,
                              const std::function<bool()>& give_up) const {
  TRY_VALUE(options, memory_file(options_));
  TRY_VALUE(body, memory_file(body_));
  TRY_VALUE(heads, memory_file(""));
  // A server can send headers without end, and a curl before 8.3 takes them all.
  constexpr off_t kLongestHeads = 1 << 20;
  const auto must_end = [&] {
    struct stat status {};
    return (give_up && give_up()) ||
           (::fstat(heads.get(), &status) == 0 && status.st_size > kLongestHeads);
  };
  // -q leaves out ~/.curlrc.
  TRY_VALUE(status,
            run_host_program({{"curl", "-q", "--silent", "--globoff", "--user-agent", "jvmbpf",
                               "--config", "/proc/self/fd/3", "--dump-header", "/proc/self/fd/5"},
                              {options.get(), body.get(), heads.get()},
                              std::move(take_body),
                              must_end}));
  if (status != 0) return Error{meaning_of_curl_status(status)};
  // A proxy's and a "100 Continue" may come first.
  TRY_VALUE(text, read_all(heads));
  return text.substr(text.rfind("\nHTTP/") + 1);
}

Result<void> Curl::check_installed() {
  if (output_of_host_program({"curl", "-q", "--version"})) return {};
  return Error{"there is no curl in the PATH"}.with_hint("install the package curl");
}

}  // namespace jvmbpf
