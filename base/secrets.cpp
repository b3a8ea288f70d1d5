#include "base/secrets.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <initializer_list>

namespace jvmbpf {
namespace {

constexpr std::size_t kNoSecret = std::string_view::npos;

bool is_name_letter(char letter) {
  return absl::ascii_isalnum(letter) || letter == '.' || letter == '_' || letter == '-';
}

// Those of AWS, GitHub, GitLab, Slack, Google, Stripe, Vault and JWT, which tell what they are.
bool is_known_token(std::string_view name) {
  constexpr std::size_t kShortestToken = 20;
  const std::initializer_list<std::string_view> prefixes{
      "AKIA",  "ASIA",  "ghp_", "gho_",     "ghs_", "github_pat_", "glpat-",
      "xoxb-", "xoxp-", "AIza", "sk_live_", "sk-",  "hvs.",        "eyJ"};
  return name.starts_with("-----BEGIN") ||
         (name.size() >= kShortestToken &&
          std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); }));
}

// After `=`, `": "` or a space. `is_in_path` spares a host's port, as in "//auth.example:443".
std::size_t value_after_name(std::string_view text, std::size_t name_end, bool is_in_path) {
  const std::size_t next = std::min(text.find_first_not_of("\"'\\] \t", name_end), text.size());
  if (next == text.size()) return kNoSecret;
  if (text[next] == '=' || (text[next] == ':' && !is_in_path)) return next + 1;
  const std::size_t space = text.find_first_of(" \t", name_end);
  return space < next ? space + 1 : kNoSecret;
}

std::size_t start_of_first_secret(std::string_view text) {
  // These are shell commands, whose arguments can be anything.
  const bool is_command = text.starts_with("-XX:OnError=") ||
                          text.starts_with("-XX:OnOutOfMemoryError=") ||
                          text.starts_with("OnError=") || text.starts_with("OnOutOfMemoryError=");
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    for (end = start; end < text.size() && is_name_letter(text[end]);) ++end;
    const std::string_view name = text.substr(start, end - start);
    if (is_known_token(name)) return start;
    if (is_command && end < text.size() && text[end] == ' ') return end + 1;
    if (!names_a_secret(name)) continue;
    const std::size_t value = value_after_name(text, end, start > 0 && text[start - 1] == '/');
    if (value != kNoSecret) return value;
  }
  return kNoSecret;
}

// Where the user begins in "scheme://user:password@host", Oracle's "thin:user/password@host" and a
// bare "user:password@host".
std::size_t start_of_login(std::string_view before_at) {
  for (const std::string_view marker : {"://", ":thin:", ":oci:"}) {
    const std::size_t found = before_at.find(marker);
    if (found != kNoSecret) return found + marker.size();
  }
  const std::size_t equals = before_at.find('=');
  const std::size_t value = equals == kNoSecret ? 0 : equals + 1;
  return before_at.find(':', value) == kNoSecret ? kNoSecret : value;
}

}  // namespace

bool names_a_secret(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(std::string{name});
  const std::initializer_list<std::string_view> words{
      "pass",    "pwd",     "secret", "token", "key",    "cred", "auth",    "cookie",
      "license", "headers", "dsn",    "sig",   "bearer", "jwt",  "webhook", "private"};
  return std::ranges::any_of(words, [&](auto word) { return lower.find(word) != kNoSecret; }) ||
         lower.ends_with(".pw") || lower.ends_with(".pin") || lower.ends_with("salt");
}

// Both kinds are found in the whole text, since either may hide the other's marks.
std::string mask_secrets(std::string_view option) {
  // It names no secret, and a finding warns of it.
  if (option == "-Dcom.sun.management.jmxremote.authenticate=false") return std::string{option};
  // Where a secret ends can't be known, so the rest of the option goes with it.
  const std::size_t secret = start_of_first_secret(option);
  const std::size_t at = option.rfind('@');
  const std::size_t login = at == kNoSecret ? kNoSecret : start_of_login(option.substr(0, at));
  std::string text{option.substr(0, secret)};
  if (login < at && login < secret) {
    if (secret <= at) return text.substr(0, login) + "***";
    text.replace(login, at - login, "***");
  }
  return secret == kNoSecret ? text : text + "***";
}

}  // namespace jvmbpf
