#pragma once

#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/result.h"

// Test support throws when it can't do its job. GoogleTest then fails the test with the message.
namespace jvmbpf::test {

template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().text());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

[[noreturn]] inline void throw_errno(std::string_view what, std::string_view subject = {}) {
  throw std::runtime_error(Error::from_errno(what, subject).text());
}

}  // namespace jvmbpf::test
