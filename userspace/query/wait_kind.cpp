#include "userspace/query/wait_kind.h"

#include <re2/re2.h>

#include <array>
#include <deque>

#include "userspace/query/code_owner.h"
#include "userspace/query/wait_parts.h"

namespace jvmbpf {
namespace {

struct WaitKindRow {
  const char* text;
  const char*
      calls;  // A pattern for the start of a frame's name: a runtime's, libc's or the kernel's.
};

// In the order of WaitKind.
// clang-format off
constexpr auto kWaitKindRows = std::to_array<WaitKindRow>({
    {"something unknown", R"($^)"},
    {"an unpark", R"(java\.util\.concurrent\.locks\.LockSupport\.park)"},
    {"a sleep to end", R"(java\.lang\.(Virtual)?Thread\.sleep|java\.util\.concurrent\.TimeUnit\.sleep|(do|hrtimer)_nanosleep$)"},
    {"a signal", R"(java\.lang\.Object\.wait|java\.util\.concurrent\.locks\.\w+\$ConditionObject\.await|pthread_cond_\w*wait$|threading\.(Condition|Event)\.wait$)"},
    {"a lock", R"(java\.util\.concurrent\.locks\.(Reentrant|Stamped)[\w$]+\.\w*[lL]ock|ObjectMonitor::enter|SharedRuntime::(complete_monitor_locking|monitor_enter)|(Interpreter)?Runtime1?::monitorenter|pthread_(mutex|rwlock)_\w*lock$)"},
    {"a permit", R"(java\.util\.concurrent\.Semaphore\.(try)?[aA]cquire|threading\.Semaphore\.acquire$)"},
    {"a latch", R"(java\.util\.concurrent\.(CountDownLatch\.await|CyclicBarrier\.await|Phaser\.\w*[aA]wait)|threading\.Barrier\.wait$)"},
    {"a thread to end", R"(java\.lang\.Thread\.join|java\.util\.concurrent\.\w+\.awaitTermination|pthread_join$|threading\.Thread\.join$)"},
    {"a future", R"(java\.util\.concurrent\.(\w*Future\w*|ForkJoinTask)\.(get|join|invoke)|concurrent\.futures\._base\.(Future\.result|wait|as_completed)$)"},
    {"a queue's next item", R"(java\.util\.concurrent\.[\w$]*(Queue|Deque)\.(take|poll)|queue\.Queue\.get$)"},
    {"room in a queue", R"(java\.util\.concurrent\.[\w$]*(Queue|Deque)\.(put|offer|transfer)|queue\.Queue\.put$)"},
    {"a connection", R"((java\.net\.ServerSocket|sun\.nio\.ch\.ServerSocket\w+)\.accept$|inet_csk_accept$)"},
    {"any of its sockets", R"(sun\.nio\.ch\.SelectorImpl\.select|(ep_poll|do_epoll_wait|do_sys_poll|do_select)$)"},
    {"a connect", R"((java\.net\.Socket|sun\.nio\.ch\.Socket\w+)\.connect$|inet_stream_connect$)"},
    {"a socket read", R"(java\.net\.(Socket\$)?SocketInputStream\.read|sun\.nio\.ch\.Socket(ChannelImpl\.(read|blockingRead)|InputStream\.read)|(tcp|udp|unix_stream)_recvmsg$)"},
    {"a socket write", R"(java\.net\.(Socket\$)?SocketOutputStream\.write|sun\.nio\.ch\.Socket(ChannelImpl\.(write|blockingWrite)|OutputStream\.write)|(tcp|unix_stream)_sendmsg$)"},
    {"a name lookup", R"(java\.net\.InetAddress\.get(All)?ByName|getaddrinfo$)"},
    {"the disk", R"((io_schedule|vfs_fsync|do_fsync|folio_wait_bit)|sun\.nio\.ch\.FileChannelImpl\.force$)"},
    {"a pipe", R"((anon_)?pipe_(read|write)$)"},
    {"a child process", R"(java\.lang\.Process\w*\.waitFor|do_wait$)"},
    {"the JVM", R"(SafepointSynchronize::block|SafepointMechanism::process|VMThread::(execute|wait_until_executed)|(Mutex|Monitor)::(lock|wait))"},
    {"the GIL", R"(\[GIL\]$)"},
});
// clang-format on
static_assert(kWaitKindRows.size() == raw(WaitKind::kGil) + 1);

WaitKind kind_of_call(std::string_view name) {
  static const std::deque<RE2> patterns = [] {
    std::deque<RE2> compiled;
    for (const WaitKindRow& row : kWaitKindRows) compiled.emplace_back(row.calls);
    return compiled;
  }();
  for (std::size_t kind = 1; kind < patterns.size(); ++kind) {
    if (patterns[kind].Match({name.data(), name.size()}, 0, name.size(), RE2::ANCHOR_START, nullptr,
                             0))
      return static_cast<WaitKind>(kind);
  }
  return WaitKind::kUnknown;
}

}  // namespace

std::string_view describe(WaitKind kind) { return kWaitKindRows[raw(kind)].text; }

StackId own_part_of(const Profile& profile, StackId stack) {
  StackId own = stack;
  for (StackId id = stack; id != kEmptyStack; id = profile.stacks[raw(id)].parent) {
    const StackNode& node = profile.stacks[raw(id)];
    if (id != own && profile.whole_waits.empty()) break;  // Nothing was followed.
    const Frame frame = profile.frames[node.frame];
    if (continues_wait(frame) || (id == own && frame.kind == FrameKind::kLabel)) own = node.parent;
  }
  return own;
}

WaitKind WaitKinds::of(StackId stack) {
  WaitKind kind = WaitKind::kUnknown;
  for (stack = own_part_of(profile_, stack); stack != kEmptyStack;
       stack = profile_.stacks[raw(stack)].parent) {
    const FrameId id = profile_.stacks[raw(stack)].frame;
    std::optional<Clue>& clue = by_frame_[raw(id)];
    if (!clue) {
      const Frame frame = profile_.frames[id];
      clue = owner_of(frame).kind > CodeOwner::kPlatform ? Clue{.is_caller = true}
                                                         : Clue{kind_of_call(frame.name)};
    }
    if (clue->is_caller) break;
    if (clue->kind != WaitKind::kUnknown) kind = clue->kind;
    if (kind >= WaitKind::kJvm) break;  // Whatever call it stopped the thread in.
  }
  return kind;
}

}  // namespace jvmbpf
