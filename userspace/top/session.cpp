#include "userspace/top/session.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <functional>

#include "userspace/top/live_profile.h"
#include "userspace/views/top/browser.h"

namespace jvmbpf {
namespace {

// One turn of the loop at a time: draw, wait, and act on the keys.
class TopLoop {
 public:
  TopLoop(Terminal& terminal, int stop_fd, Browser& browser)
      : terminal_(terminal), stop_fd_(stop_fd), browser_(browser) {}

  // False when it is time to leave.
  bool turn(const std::string& status, const std::function<void(char32_t)>& on_other_key) {
    constexpr int kWaitMilliseconds = 200;  // A resize may be signalled to another thread.
    terminal_.show(browser_.draw(terminal_.height(), status, message_));
    std::array<pollfd, 2> events{{{STDIN_FILENO, POLLIN, 0}, {stop_fd_, POLLIN, 0}}};
    ::poll(events.data(), events.size(), kWaitMilliseconds);
    if ((events[0].revents & ~POLLIN) != 0 || events[1].revents != 0) return false;
    while (const auto key = terminal_.next_key()) {
      if (*key != kKeyOther) message_.clear();
      if (browser_.press(*key)) continue;
      if (*key == 'q') return false;
      on_other_key(*key);
    }
    return true;
  }

  // Until the next key.
  void say(std::string message) { message_ = std::move(message); }

 private:
  Terminal& terminal_;
  int stop_fd_;
  Browser& browser_;
  std::string message_;
};

}  // namespace

void browse_recording(Terminal& terminal, int stop_fd, const Profile& profile, const View& view) {
  Browser browser{profile, false, view};
  TopLoop loop{terminal, stop_fd, browser};
  if (!profile.warnings.empty()) loop.say(profile.warnings.front());
  while (loop.turn("recording", [](char32_t) {})) {
  }
}

Result<void> browse_live(Terminal& terminal, int stop_fd, LiveFeed& feed, const View& view) {
  LiveProfile live{view};
  Browser browser{live.profile(), true, view};
  TopLoop loop{terminal, stop_fd, browser};
  bool paused = false;
  bool ended = false;
  Segments shown;
  std::optional<Nanos> window;
  const auto on_key = [&](char32_t key) {
    if (key == ' ') paused = !paused;
    if (key != 's') return;
    const auto saved = save_segments(feed.segments());
    loop.say(saved ? *saved : saved.error().text());
  };
  const auto status = [&] {
    if (ended) return "ended";
    return paused ? "paused" : "live";
  };
  while (loop.turn(status(), on_key)) {
    LiveFeed::News news = paused ? LiveFeed::News{} : feed.take();
    if (news.end) TRY(*news.end);
    ended = ended || news.end;
    if (!news.warning.empty()) loop.say(news.warning);
    if (std::exchange(window, browser.window()) == browser.window() && !news.segments) continue;
    if (news.segments) shown = std::move(*news.segments);
    TRY(live.update(shown, window));
    browser.refresh(live.is_partial());
  }
  return {};
}

}  // namespace jvmbpf
