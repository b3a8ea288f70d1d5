#include "base/result.h"

#include <cerrno>
#include <system_error>

namespace jvmbpf {

Error Error::from_errno(std::string_view what, std::string_view subject) {
  const int code = errno;
  std::string message{what};
  if (!subject.empty()) message.append(" ").append(subject);
  return Error{message + ": " + std::generic_category().message(code), code};
}

Error Error::with_context(std::string_view context) const {
  Error error = *this;
  error.message_ = std::string{context} + ": " + message_;
  return error;
}

Error Error::with_hint(std::string hint) const {
  Error error = *this;
  error.hint_ = std::move(hint);
  return error;
}

bool Error::is_disk_full() const { return code_ == ENOSPC || code_ == EDQUOT; }

bool Error::is_denied() const { return code_ == EACCES || code_ == EPERM; }

std::string Error::text() const { return hint_.empty() ? message_ : message_ + "; " + hint_; }

}  // namespace jvmbpf
