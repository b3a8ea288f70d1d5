#include "userspace/cli/push_options.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "base/usage_error.h"

namespace jvmbpf {
namespace {

// Pyroscope takes 30, with ours and its own.
constexpr std::size_t kMostLabels = 20;
constexpr std::size_t kLongestLabelKey = 1024;

// No message quotes the URL, which may hold a password by mistake.
Result<void> add_receiver(const PushProtocol& protocol, const std::string& url,
                          const std::string& headers_file, PushOptions& options) {
  const std::string option = "--" + protocol.name;
  if (url.empty()) {
    if (headers_file.empty()) return {};
    return usage_error(fmt::format("{0}-headers needs {0} URL", option));
  }
  const HeaderSource headers{headers_file,
                             "JVMBPF_" + absl::AsciiStrToUpper(protocol.name) + "_HEADERS"};
  const std::size_t host = url.find("://") + 3;
  if (!(url.starts_with("http://") || url.starts_with("https://")) || host == url.size() ||
      url[host] == '/' || url[host] == ':' || !std::ranges::all_of(url, absl::ascii_isgraph)) {
    return usage_error(option + " takes a URL that begins with http://HOST or https://HOST");
  }
  if (url.find_first_of("@?#") != std::string::npos) {
    return usage_error(option + " takes no password or query in its URL, which any user can see")
        .with_hint(fmt::format("put an Authorization header in {}-headers FILE or in {}", option,
                               headers.variable));
  }
  if (const auto read = read_secret_headers(headers); !read) {
    return usage_error(option + "-headers", read.error());
  }
  options.receivers.push_back({&protocol, url, headers});
  return {};
}

bool is_label_key(const std::string& key) {
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; };
  return absl::ascii_isalpha(key[0]) && key.size() <= kLongestLabelKey &&
         std::ranges::all_of(key, fits);
}

Result<Labels> parse_labels(const std::vector<std::string>& words) {
  Labels labels;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    const std::string key = word.substr(0, equals);
    if (equals == std::string::npos || !is_label_key(key)) {
      return usage_error("--label takes KEY=VALUE, not '" + word + "'")
          .with_hint("a key is a letter, and then letters, digits, `_` or `.`");
    }
    const std::string value = printable(word.substr(equals + 1));
    if (value.empty() || value.size() > kLongestLabelValue) {
      return usage_error(
          fmt::format("--label {} needs a value of 1 to {} bytes", key, kLongestLabelValue));
    }
    labels[key] = value;
  }
  if (labels.size() <= kMostLabels) return labels;
  return usage_error(fmt::format("--label takes at most {} keys", kMostLabels));
}

}  // namespace

std::vector<Option> PushArguments::options() {
  return {
      {"--pyroscope", "URL", "Upload each finished file to Grafana Pyroscope", &pyroscope},
      {"--otlp", "URL", "Upload each finished file to an OTLP/HTTP receiver", &otlp},
      {"--label", "KEY=VALUE", "Add a label to the uploads", &labels},
      {"--tenant", "ID", "Send it as X-Scope-OrgID", &tenant},
      {"--pyroscope-headers", "FILE",
       "Credentials, as lines of `Name: value` (default $JVMBPF_PYROSCOPE_HEADERS)",
       &pyroscope_headers},
      {"--otlp-headers", "FILE", "The same for --otlp (default $JVMBPF_OTLP_HEADERS)",
       &otlp_headers},
      {"--ca-file", "FILE", "Trust these certificates in place of the system's", &ca_file},
  };
}

Result<PushOptions> PushArguments::parse() const {
  TRY_VALUE(parsed_labels, parse_labels(labels));
  PushOptions push{.labels = parsed_labels, .tenant = tenant, .ca_file = ca_file};
  TRY(add_receiver(pyroscope_protocol(), pyroscope, pyroscope_headers, push));
  TRY(add_receiver(otlp_protocol(), otlp, otlp_headers, push));
  if (!std::ranges::all_of(tenant, absl::ascii_isgraph)) {
    return usage_error("--tenant takes ASCII without spaces");
  }
  if (!ca_file.empty()) {
    if (const auto file = open_read_only(ca_file); !file) {
      return usage_error("--ca-file", file.error());
    }
  }
  if (push.receivers.empty() && !(labels.empty() && tenant.empty() && ca_file.empty())) {
    return usage_error("--label, --tenant and --ca-file are for uploads")
        .with_hint("add --pyroscope URL or --otlp URL");
  }
  return push;
}

}  // namespace jvmbpf
