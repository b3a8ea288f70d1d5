#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "userspace/views/top/listing.h"
#include "userspace/views/top/screen.h"

namespace jvmbpf {

// Where the user is in a profile, and what that looks like. It knows no terminal.
class Browser {
 public:
  static constexpr Nanos kWindow = 10 * kSecond;

  // A live profile shows its last seconds, and a recording all of its time.
  Browser(const Profile& profile, bool live, View view = {});

  // After the profile has changed. A partial one lacks the earliest samples.
  void refresh(bool is_partial);
  // How much of the profile's end is shown, if not all of it.
  [[nodiscard]] std::optional<Nanos> window() const;
  // False if the key is not the browser's.
  bool press(char32_t key);
  // Exactly `height` lines. `status` goes in the title, and `message` in place of the keys.
  std::vector<ScreenLine> draw(std::size_t height, const std::string& status,
                               const std::string& message);

 private:
  struct Page {
    ListQuery query;
    std::string scope;  // The container, process and thread, as the title shows them.
    std::string search;
    std::size_t cursor = 0;
    std::size_t first_shown = 0;
  };

  Page& page() { return pages_.back(); }
  void load();
  void type(char32_t key);
  bool move_cursor(char32_t key);
  void descend();
  void switch_to(ListKind kind);
  [[nodiscard]] Nanos shown_from() const;
  [[nodiscard]] std::string title(const std::string& status) const;
  [[nodiscard]] std::string format_row(const ListRow& row) const;
  [[nodiscard]] std::string headings() const;
  [[nodiscard]] bool shows_cores() const;

  const Profile& profile_;
  View view_;
  bool live_;
  bool windowed_;
  bool by_total_ = false;
  bool typing_ = false;
  bool helping_ = false;
  std::size_t event_ = 0;
  std::size_t rows_shown_ = 1;
  bool is_partial_ = false;
  std::vector<Page> pages_{1};
  Listing listing_;
};

}  // namespace jvmbpf
