#include <fcntl.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <memory>
#include <thread>

#include "userspace/cli/commands.h"
#include "userspace/cli/sampling_options.h"
#include "userspace/cli/start_and_stop.h"
#include "userspace/cli/view_options.h"
#include "userspace/formats/input.h"
#include "userspace/query/prepare.h"
#include "userspace/record/recorder.h"
#include "userspace/system/procfs.h"
#include "userspace/top/session.h"

namespace jvmbpf {
namespace {

// One word is an INPUT, unless `--` or a target comes before it.
bool names_an_input(SamplingArguments arguments) {
  if (std::exchange(arguments.target.command, {}).size() != 1) return false;
  return !arguments.names_a_target() &&
         std::ranges::count(read_command_line(static_cast<Pid>(::getpid())), "--") == 0;
}

// The command must neither write over the view nor take its keys.
Result<ChildCommand> prepare_without_terminal(const std::vector<std::string>& words) {
  const Fd nothing{::open("/dev/null", O_RDWR | O_CLOEXEC)};
  std::array<Fd, 3> ours;
  for (int fd = 0; fd < 3; ++fd) {
    ours[fd] = Fd{::fcntl(fd, F_DUPFD_CLOEXEC, 3)};
    ::dup2(nothing.get(), fd);
  }
  auto command = ChildCommand::prepare(words);
  for (int fd = 0; fd < 3; ++fd) ::dup2(ours[fd].get(), fd);
  return command;
}

Result<int> run_top_on_input(const std::string& input, const View& view) {
  TRY_VALUE(profile, load_profile({input}, Compaction{}));
  TRY(prepare_for_view(profile, view));
  TRY_VALUE(stop, watch_stop_signals());
  TRY_VALUE(terminal, Terminal::open());
  browse_recording(terminal, stop.get(), profile, view);
  return 0;
}

Result<int> run_top_live(const SamplingArguments& arguments, const View& view) {
  Profile nothing;
  TRY(prepare_for_view(nothing, view));  // A bad pattern is refused before anything starts.
  TRY_VALUE(options, arguments.parse());
  std::optional<ChildCommand> command;
  if (!options.target.command.empty()) {
    TRY_VALUE(prepared, prepare_without_terminal(options.target.command));
    command.emplace(std::move(prepared));
  }
  TRY_VALUE(stop, watch_stop_signals());
  const Fd quit{::eventfd(0, EFD_CLOEXEC)};
  if (!quit) return Error::from_errno("cannot make an event");
  TRY_VALUE(terminal, Terminal::open());

  LiveFeed feed;
  const RecordHooks hooks{.output =
                              [&](std::string_view bytes) {
                                feed.add(bytes);
                                return Result<void>{};
                              },
                          .stop_fd = quit.get(),
                          .warn = [&](std::string_view warning) { feed.warn(warning); },
                          .rotation = &feed};
  std::thread recorder{[&] { feed.end(record(options, command ? &*command : nullptr, hooks)); }};
  const auto shown = browse_live(terminal, stop.get(), feed, view);
  ::eventfd_write(quit.get(), 1);
  recorder.join();
  if (command) command->terminate();
  TRY(shown);
  return 0;
}

}  // namespace

Command top_command() {
  const auto arguments = std::make_shared<SamplingArguments>();
  const auto frames = std::make_shared<ViewArguments>();
  std::vector<Option> options = arguments->options();
  std::ranges::move(frames->frame_options(), std::back_inserter(options));
  return {.name = "top",
          .usage = "TARGET [-F HZ] | INPUT",
          .summary = "Show the hottest functions live in the terminal, or browse a recording",
          .description =
              "TARGET is as for record. Enter goes from a container to its processes, from a "
              "process to its functions, and from a function to its callers. Space pauses, s saves "
              "a recording, ? lists the keys and q quits.",
          .options = std::move(options),
          .operands = &arguments->target.command,
          .operands_are_command = true,
          .examples = {{"sudo jvmbpf top -a", "What is hot right now?"},
                       {"sudo jvmbpf top --container shop", "The same in one container"},
                       {"jvmbpf top jvmbpf.data", "Browse a recording with no browser"}},
          .run = [arguments, frames]() -> Result<int> {
            TRY_VALUE(view, frames->parse());
            return names_an_input(*arguments)
                       ? run_top_on_input(arguments->target.command.front(), view)
                       : run_top_live(*arguments, view);
          }};
}

}  // namespace jvmbpf
