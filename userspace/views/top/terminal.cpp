#include "userspace/views/top/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdlib>
#include <cwchar>

#include "base/text.h"

#define NCURSES_NOMACROS  // Such as erase() and move().
#include <curses.h>

namespace jvmbpf {
namespace {

constexpr short kJavaColour = 1;
constexpr short kJvmColour = 2;
constexpr short kKernelColour = 3;

short colour_of(std::optional<FrameKind> kind) {
  if (!kind || kind == FrameKind::kNative || kind == FrameKind::kLabel) return 0;
  if (kind == FrameKind::kKernel) return kKernelColour;
  return kind == FrameKind::kJvm ? kJvmColour : kJavaColour;
}

// Exactly `columns` wide. What the terminal's character set lacks becomes `?`.
std::wstring fit_to_columns(const std::string& bytes, int columns) {
  const std::string text = printable(bytes);
  std::wstring fitted;
  for (std::size_t at = 0; at < text.size();) {
    std::mbstate_t state{};
    wchar_t character = 0;
    std::size_t size = std::mbrtowc(&character, &text[at], text.size() - at, &state);
    if (size == 0 || size > text.size() - at) {
      size = 1;
      character = L'?';
    }
    if (::wcwidth(character) < 0) character = L'?';
    if (::wcwidth(character) > columns) break;
    columns -= ::wcwidth(character);
    fitted.push_back(character);
    at += size;
  }
  return fitted.append(static_cast<std::size_t>(columns), L' ');
}

}  // namespace

Result<Terminal> Terminal::open() {
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDOUT_FILENO) == 0) {
    return Error{"top needs a terminal"}.with_hint("use `ssh -t`, or `jvmbpf record` and `report`");
  }
  std::setlocale(LC_CTYPE, "");  // NOLINT(concurrency-mt-unsafe): before there are threads.
  screen* handle = ::newterm(nullptr, stdout, stdin);
  if (handle == nullptr)
    return Error{"this kind of terminal is unknown here"}.with_hint(
        "set TERM=xterm, or install the terminfo files (ncurses-base)");
  ::cbreak();
  ::noecho();
  ::curs_set(0);
  ::keypad(stdscr, true);
  ::nodelay(stdscr, true);
  ::set_escdelay(50);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): likewise.
  if (std::getenv("NO_COLOR") == nullptr && ::start_color() == OK && ::use_default_colors() == OK) {
    ::init_pair(kJavaColour, COLOR_GREEN, -1);
    ::init_pair(kJvmColour, COLOR_CYAN, -1);
    ::init_pair(kKernelColour, COLOR_YELLOW, -1);
  }
  return Terminal{handle};
}

void Terminal::Restore::operator()(screen* handle) const {
  ::endwin();
  ::delscreen(handle);
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): they need the screen to be open.
std::size_t Terminal::height() const { return static_cast<std::size_t>(std::max(LINES, 0)); }

void Terminal::show(const std::vector<ScreenLine>& lines) {
  constexpr std::array<attr_t, 4> kAttributes{A_NORMAL, A_BOLD, A_REVERSE, A_DIM};
  ::werase(stdscr);
  int row = 0;
  for (const auto& [text, style, kind] : lines) {
    ::wattr_set(stdscr, kAttributes[static_cast<std::size_t>(style)], colour_of(kind), nullptr);
    ::mvwaddwstr(stdscr, row++, 0, fit_to_columns(text, COLS).c_str());
  }
  ::wrefresh(stdscr);
}

std::optional<char32_t> Terminal::next_key() {
  constexpr auto kNamed = std::to_array<std::pair<int, char32_t>>({{KEY_UP, kKeyUp},
                                                                   {KEY_DOWN, kKeyDown},
                                                                   {KEY_LEFT, kKeyLeft},
                                                                   {KEY_RIGHT, kKeyRight},
                                                                   {KEY_PPAGE, kKeyPageUp},
                                                                   {KEY_NPAGE, kKeyPageDown},
                                                                   {KEY_HOME, kKeyHome},
                                                                   {KEY_END, kKeyEnd},
                                                                   {KEY_ENTER, kKeyEnter},
                                                                   {KEY_BACKSPACE, kKeyBackspace},
                                                                   {'\b', kKeyBackspace}});
  const int key = ::wgetch(stdscr);
  if (key == ERR) return std::nullopt;
  for (const auto& [theirs, ours] : kNamed) {
    if (key == theirs) return ours;
  }
  return key < KEY_MIN ? static_cast<char32_t>(key) : kKeyOther;
}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace jvmbpf
