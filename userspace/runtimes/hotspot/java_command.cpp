#include "userspace/runtimes/hotspot/java_command.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <deque>

#include "base/careful_io.h"
#include "base/file.h"
#include "base/found_file.h"
#include "base/secrets.h"
#include "symbolizer/hotspot/jvm_description.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxArgumentFileSize = 1 << 20;
constexpr int kMaxArgumentFiles = 16;
constexpr std::size_t kMaxMainNameLength = 512;

bool takes_next_word(std::string_view option) {
  constexpr std::string_view kOptions[] = {"-cp",
                                           "-classpath",
                                           "--class-path",
                                           "-p",
                                           "--module-path",
                                           "--upgrade-module-path",
                                           "--add-modules",
                                           "--limit-modules",
                                           "--add-exports",
                                           "--add-opens",
                                           "--add-reads",
                                           "--patch-module",
                                           "--enable-native-access",
                                           "--source",
                                           "--describe-module",
                                           "-d"};
  return std::find(std::begin(kOptions), std::end(kOptions), option) != std::end(kOptions);
}

// "shop.Main" or "shop.jar", and hardly a password.
bool looks_like_a_main(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  const auto is_in_class_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '$';
  };
  return name.ends_with(".jar") ||
         (dot < name.size() - 1 && std::islower(static_cast<unsigned char>(name.front())) != 0 &&
          std::isupper(static_cast<unsigned char>(name[dot + 1])) != 0 &&
          std::ranges::all_of(name, is_in_class_name));
}

// Words are parted by white space, may be quoted, and end at a # comment.
std::deque<std::string> split_argument_file(std::string_view text) {
  std::deque<std::string> words{""};
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote != 0 && letter == '\\' && i + 1 < text.size()) {
      const bool continues = text[i + 1] == '\n' || text[i + 1] == '\r';
      if (continues) {
        i = std::min(text.find_first_not_of(" \t\r\n", i + 1), text.size()) - 1;
      } else {
        words.back() += text[++i];
      }
    } else if (letter == '\n' || letter == '\r' ||
               (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0)) {
      quote = 0;
      if (!words.back().empty()) words.emplace_back();
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else if (quote == 0 && letter == '#') {
      i = std::min(text.find('\n', i), text.size()) - 1;
    } else {
      words.back() += letter;
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

// A word of the file ends up in the recording, so it must be one that the process could read.
std::optional<std::string> read_process_file(Pid pid, std::string path) {
  if (!path.starts_with('/')) {
    const auto directory = read_link_carefully(AT_FDCWD, proc_path(pid, "cwd"));
    if (!directory) return std::nullopt;
    path = *directory + '/' + path;
  }
  const auto root = open_directory(proc_path(pid, "root"));
  if (!root) return std::nullopt;
  const auto file = FoundFile::in_root(*root, path);
  struct stat process {};
  if (!file || ::stat(proc_path(pid, "task").c_str(), &process) != 0 ||
      (file->status().st_uid != process.st_uid && (file->status().st_mode & S_IROTH) == 0)) {
    return std::nullopt;
  }
  auto text = file->read(kMaxArgumentFileSize);
  return text ? std::optional{*std::move(text)} : std::nullopt;
}

}  // namespace

std::optional<std::string> main_class_or_jar(std::string_view cmdline,
                                             const ArgumentFileReader& read_argument_file) {
  std::deque<std::string> words;
  while (!cmdline.empty()) {
    words.emplace_back(cmdline.substr(0, cmdline.find('\0')));
    cmdline.remove_prefix(std::min(cmdline.size(), words.back().size() + 1));
  }
  if (words.empty() || (words[0] != "java" && !words[0].ends_with("/java"))) return std::nullopt;
  words.pop_front();

  bool is_value = false;
  bool may_be_past_main = false;  // Then the words are the program's own, and may be secret.
  for (int files = 0; !words.empty();) {
    std::string word = std::move(words.front());
    words.pop_front();
    if (word.starts_with('@') && !word.starts_with("@@")) {
      const bool may_read = read_argument_file && ++files <= kMaxArgumentFiles;
      const auto text = may_read ? read_argument_file(word.substr(1)) : std::nullopt;
      // Such a file mostly holds options, and is often deleted once the JVM has started.
      const auto more = text ? split_argument_file(*text) : std::deque<std::string>{"-"};
      may_be_past_main |= !text && !is_value;
      words.insert(words.begin(), more.begin(), more.end());
      continue;
    }
    if (std::exchange(is_value, false)) continue;
    if (word.starts_with("--module=")) word.erase(0, word.find('=') + 1);
    // The word after -jar or -m is also the first that is not an option.
    if (!word.empty() && word[0] != '-') {
      std::string main = short_main_name(word).substr(0, kMaxMainNameLength);
      if (may_be_past_main && (main.empty() || !looks_like_a_main(main))) break;
      return main;
    }
    if (may_be_past_main && word.find('=') == std::string::npos && names_a_secret(word)) break;
    is_value = takes_next_word(word);
  }
  return std::nullopt;
}

std::optional<std::string> main_class_or_jar(Pid pid) {
  const auto cmdline = read_file(proc_path(pid, "cmdline"));
  if (!cmdline) return std::nullopt;
  return main_class_or_jar(*cmdline,
                           [pid](const std::string& path) { return read_process_file(pid, path); });
}

}  // namespace jvmbpf
