#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace jvmbpf {

// What failed and why, and optionally what to try next.
class Error {
 public:
  explicit Error(std::string message, int code = 0) : message_(std::move(message)), code_(code) {}

  // "WHAT SUBJECT: strerror(errno)". Keeps errno, because some causes are routine.
  static Error from_errno(std::string_view what, std::string_view subject = {});

  [[nodiscard]] Error with_context(std::string_view context) const;
  [[nodiscard]] Error with_hint(std::string hint) const;

  [[nodiscard]] const std::string& message() const { return message_; }
  [[nodiscard]] const std::string& hint() const { return hint_; }
  [[nodiscard]] int code() const { return code_; }
  [[nodiscard]] bool is_disk_full() const;
  [[nodiscard]] bool is_denied() const;
  // The message and the hint on one line.
  [[nodiscard]] std::string text() const;

 private:
  std::string message_;
  std::string hint_;
  int code_;
};

template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &std::get<0>(state_); }
  const T* operator->() const { return &std::get<0>(state_); }
  [[nodiscard]] const Error& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : state_(std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  [[nodiscard]] const Error& error() const { return std::get<1>(state_); }

 private:
  std::variant<std::monostate, Error> state_;
};

}  // namespace jvmbpf

// Returns the error of a failed Result from the calling function.
#define TRY(expression)                                       \
  do {                                                        \
    if (const auto& try_result = (expression); !try_result) { \
      return try_result.error();                              \
    }                                                         \
  } while (false)

// Declares `name` as the value of a Result, or returns its error.
#define TRY_VALUE(name, expression)                 \
  auto name##_result = (expression);                \
  if (!name##_result) return name##_result.error(); \
  auto& name = *name##_result  // NOLINT(bugprone-macro-parentheses): a declaration.
