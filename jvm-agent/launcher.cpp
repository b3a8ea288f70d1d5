// Runs `jvmbpf record --driven` as a child, with a socket as its standard input and output. It says
// there when sampling has begun, and ends when the socket does, so also if the JVM is killed.
#include "jvm-agent/launcher.h"

#include <dlfcn.h>
#include <jvmti.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "jvm-agent/launch_options.h"
#include "jvm-agent/ring.h"

namespace jvmbpf::agent {
namespace {

constexpr std::int64_t kStartPatience = 15'000'000'000;
constexpr std::int64_t kExitPatience = 30'000'000'000;

constinit LaunchOptions launch;
bool launch_is_planned = false;
pid_t recorder_pid = 0;
int recorder_link = -1;
ino_t recorder_link_inode = 0;

ino_t inode_of(int fd) {
  struct stat status {};
  ::syscall(SYS_fstat, fd, &status);  // glibc has exported fstat only since 2.33.
  return status.st_ino;
}

// The one beside this library, or else the one on the PATH.
const char* find_program(char (&path)[PATH_MAX]) {
  Dl_info library{};
  if (::dladdr(&launch, &library) == 0) return "jvmbpf";
  const char* slash = std::strrchr(library.dli_fname, '/');
  if (slash == nullptr) return "jvmbpf";
  std::snprintf(path, sizeof(path), "%.*s/jvmbpf", static_cast<int>(slash - library.dli_fname),
                library.dli_fname);
  return ::access(path, X_OK) == 0 ? path : "jvmbpf";
}

// Gives 0 or an errno.
int spawn_recorder() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return errno;
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  char path[PATH_MAX];
  const int error =
      ::posix_spawnp(&recorder_pid, find_program(path), &actions, nullptr, launch.words(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  if (error != 0) {
    ::close(ends[0]);
    return error;
  }
  recorder_link = ends[0];
  recorder_link_inode = inode_of(recorder_link);
  return 0;
}

// It may end long before the JVM does, and would be a zombie until then.
void* reap_recorder(void* /*unused*/) {
  while (::waitpid(recorder_pid, nullptr, 0) < 0 && errno == EINTR) {
  }
  return nullptr;
}

// Until the link has one of `events` or has ended. False if that takes too long.
bool await_recorder(short events, std::int64_t patience) {
  pollfd link{.fd = recorder_link, .events = events};
  for (const std::int64_t deadline = monotonic_time() + patience; monotonic_time() < deadline;) {
    if (::poll(&link, 1, 100) > 0) return true;
  }
  return false;
}

void JNICALL start_recorder(jvmtiEnv* /*jvmti*/, JNIEnv* /*env*/, jthread /*thread*/) {
  if (const int error = spawn_recorder(); error != 0) {
    ::dprintf(STDERR_FILENO,
              "jvmbpf: not recording, since the program jvmbpf can't be run: %s; put it beside the "
              "library with `jvmbpf agent --dir`, or on the PATH\n",
              std::strerror(error));
    return;
  }
  pthread_t reaper{};
  if (::pthread_create(&reaper, nullptr, reap_recorder, nullptr) == 0) ::pthread_detach(reaper);
  if (!launch.has_delay()) await_recorder(POLLIN, kStartPatience);
}

// So that the file is whole when the JVM's exit is seen, and before its container is torn down.
void JNICALL finish_recorder(jvmtiEnv* /*jvmti*/, JNIEnv* /*env*/) {
  // The program may have closed the descriptor, and have another of that number.
  if (recorder_link < 0 || inode_of(recorder_link) != recorder_link_inode) return;
  ::shutdown(recorder_link, SHUT_WR);
  if (!await_recorder(0, kExitPatience)) {
    ::dprintf(STDERR_FILENO, "jvmbpf: the JVM exits before its recording is finished\n");
  }
}

}  // namespace

void record_from_start_up(JavaVM* java, const char* options) {
  const char* problem =
      launch_is_planned ? "an earlier -agentpath records already" : launch.parse(options);
  jvmtiEnv* jvmti = nullptr;  // Its own, since a recording replaces the callbacks of the agent's.
  if (problem == nullptr &&
      java->GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_0) != JNI_OK) {
    problem = "this JVM has no JVMTI";
  }
  if (problem != nullptr) {
    ::dprintf(STDERR_FILENO, "jvmbpf: ignoring '%s': %s\n", options, problem);
    return;
  }
  launch_is_planned = true;
  jvmtiEventCallbacks callbacks{};
  callbacks.VMInit = start_recorder;
  callbacks.VMDeath = finish_recorder;
  jvmti->SetEventCallbacks(&callbacks, sizeof(callbacks));
  jvmti->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, nullptr);
  jvmti->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, nullptr);
}

}  // namespace jvmbpf::agent
