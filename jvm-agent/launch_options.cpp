#include "jvm-agent/launch_options.h"

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <initializer_list>

#include "jvm-agent/buffer.h"

namespace jvmbpf::agent {
namespace {

struct LaunchOption {
  const char* key;
  const char* flag;
};
constexpr LaunchOption kLaunchOptions[] = {{"file=", "--output"},
                                           {"delay=", "--delay"},
                                           {"duration=", "--duration"},
                                           {"event=", "--event"},
                                           {"frequency=", "--frequency"}};

const LaunchOption* launch_option_at(const char* text) {
  for (const LaunchOption& option : kLaunchOptions) {
    if (std::strncmp(text, option.key, std::strlen(option.key)) == 0) return &option;
  }
  return nullptr;
}

// An event's own options, as in "event=lock,min=0", are part of its value.
std::size_t value_size(const char* value, bool is_event) {
  std::size_t size = std::strcspn(value, ",");
  while (is_event && value[size] == ',' && launch_option_at(value + size + 1) == nullptr) {
    size += 1 + std::strcspn(value + size + 1, ",");
  }
  return size;
}

}  // namespace

// `%p` becomes the process's id.
void LaunchOptions::add_word(const char* text, std::size_t size) {
  char pid[16];
  const int digits = std::snprintf(pid, sizeof(pid), "%d", ::getpid());
  Buffer word;
  for (std::size_t i = 0; i < size; ++i) {
    const bool is_pid = text[i] == '%' && i + 1 < size && text[i + 1] == 'p';
    word.append(is_pid ? pid : text + i, is_pid ? digits : 1);
    if (is_pid) ++i;
  }
  word.append('\0');
  char* kept = count_ < kMaxWords && word.whole() ? ::strdup(word.data()) : nullptr;
  too_long_ |= kept == nullptr;
  if (kept != nullptr) words_[count_++] = kept;
}

void LaunchOptions::add_word(const char* text) { add_word(text, std::strlen(text)); }

const char* LaunchOptions::parse(const char* options) {
  *this = {};
  for (const char* word : {"jvmbpf", "record", "--driven", "-p", "%p"}) add_word(word);
  bool has_file = false;
  for (const char* at = options; *at != '\0'; at += *at == ',' ? 1 : 0) {
    const LaunchOption* option = launch_option_at(at);
    if (option == nullptr) return "the options are file=, delay=, duration=, event= and frequency=";
    at += std::strlen(option->key);
    const std::size_t size = value_size(at, std::strcmp(option->key, "event=") == 0);
    if (size == 0) return "an option has no value";
    add_word(option->flag);
    add_word(at, size);
    at += size;
    has_file |= std::strcmp(option->key, "file=") == 0;
    has_delay_ |= std::strcmp(option->key, "delay=") == 0;
  }
  if (too_long_) return "there are too many options";
  return has_file ? nullptr : "file=FILE is missing";
}

}  // namespace jvmbpf::agent
