// Answers SIGURG with the interrupted thread's Java frames. Up to on_signal(), this file runs in
// signal context: the thread may hold any lock, including malloc's.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <initializer_list>

#include "jvm-agent/other_agents.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/ticks.h"
#include "jvm-agent/top_frame.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

using channel::AnswerCode;

// Too large for a thread's stack. Pages cost nothing until a stack that deep has used them.
struct Scratch {
  std::atomic<bool> taken;
  CallFrame frames[channel::kMaxFrames];
};
Scratch scratches[16];

std::atomic<bool> answering;
bool handler_installed = false;
struct sigaction earlier_action;

Scratch* take_scratch() {
  for (Scratch& scratch : scratches) {
    if (!scratch.taken.exchange(true, std::memory_order_acquire)) return &scratch;
  }
  return nullptr;
}

bool failed_with(const CallTrace& trace, AnswerCode code) {
  return trace.count == static_cast<jint>(code);
}

bool trace_from_callers(CallTrace& trace, const Callers& callers) {
  const jint failure = trace.count;
  for (int i = 0; i < callers.count; ++i) {
    FrameRegisters caller = callers.likeliest_first[i];
    --caller.pc;  // Inside the call, or the JVM reports the inlining of whatever follows it.
    ucontext_t context{};
    set_registers(context, caller);
    vm.async_get_call_trace(&trace, channel::kMaxFrames, &context);
    if (trace.count > 0) return true;
  }
  trace.count = failure;
  return false;
}

// A call from Java into the JVM leaves its pc to be filled in on demand. No other thread looks at
// the stack of one that is running in the JVM, so it can be filled in for a moment.
void trace_from_anchor(CallTrace& trace, char* thread, ucontext_t& context) {
  constexpr int kThreadInVm = 6;
  if (vm.thread_state_offset == 0) return;
  const int state = *reinterpret_cast<volatile int*>(thread + vm.thread_state_offset);
  const auto* sp = *reinterpret_cast<std::uintptr_t* volatile*>(thread + vm.last_java_sp_offset);
  auto* pc = reinterpret_cast<volatile std::uintptr_t*>(thread + vm.last_java_pc_offset);
  if (sp == nullptr) trace.count = 0;  // A compiler thread, say: there are no Java frames.
  if (state != kThreadInVm || sp == nullptr || *pc != 0 || !vm.code_cache.contains(sp[-1])) return;
  *pc = sp[-1];
  vm.async_get_call_trace(&trace, channel::kMaxFrames, &context);
  *pc = 0;
}

// Returns bits for Answer::flags.
std::uint32_t trace_thread(CallTrace& trace, char* thread, ucontext_t& context) {
  if (vm.call_stub.contains(registers_of(context).pc)) {
    trace.count = static_cast<jint>(AnswerCode::kInCallStub);
    return 0;
  }
  if (const Callers callers = callers_of_partial_frame(context); callers.must_be_used) {
    trace.count = static_cast<jint>(AnswerCode::kUnknownFrame);
    return trace_from_callers(trace, callers) ? channel::kFromCaller : 0;
  }
  vm.async_get_call_trace(&trace, channel::kMaxFrames, &context);
  if (failed_with(trace, AnswerCode::kUnknownFrame) ||
      failed_with(trace, AnswerCode::kNotWalkable)) {
    return trace_from_callers(trace, callers_of_unknown_frame(context)) ? channel::kFromCaller : 0;
  }
  if (failed_with(trace, AnswerCode::kUnknownFrameOutsideJava)) {
    trace_from_anchor(trace, thread, context);
  }
  return 0;
}

void publish_answer(const CallTrace& trace, const FrameRegisters& top, std::int64_t start,
                    std::uint32_t flags) {
  const std::int64_t end = monotonic_time();
  const std::size_t count = trace.count > 0 ? static_cast<std::size_t>(trace.count) : 0;
  const channel::Answer answer{
      .ip = top.pc,
      .sp = top.sp,
      .time = end,
      .tid = static_cast<std::uint32_t>(::syscall(SYS_gettid)),
      .code = trace.count < 0 ? AnswerCode{trace.count} : AnswerCode::kOk,
      .flags = flags | (vm.interpreter.contains(top.pc) ? channel::kInInterpreter : 0),
      .duration = static_cast<std::uint32_t>(end - start)};
  RecordWriter writer{channel::RecordType::kAnswer,
                      sizeof(answer) + count * sizeof(channel::JavaFrame)};
  if (!writer) {
    ++control().lost_answers;
    return;
  }
  writer.append(answer);
  for (std::size_t i = 0; i < count; ++i) {
    writer.append(pack_frame(trace.frames[i].method, trace.frames[i].bci));
  }
}

void answer_signal(ucontext_t& context) {
  const std::int64_t start = monotonic_time();
  const FrameRegisters top = registers_of(context);
  CallTrace trace{.count = static_cast<jint>(AnswerCode::kNotJavaThread)};
  // On a thread that the JVM has never run on, GetEnv would allocate its TLS (JDK-8132510).
  auto* thread = static_cast<char*>(::pthread_getspecific(vm.thread_key));
  if (thread == nullptr ||
      vm.java->GetEnv(reinterpret_cast<void**>(&trace.env), JNI_VERSION_1_6) != JNI_OK) {
    return publish_answer(trace, top, start, 0);
  }
  Scratch* scratch = take_scratch();
  if (scratch == nullptr) {
    trace.count = static_cast<jint>(AnswerCode::kBusy);
    return publish_answer(trace, top, start, 0);
  }
  trace.frames = scratch->frames;
  const std::uint32_t flags = trace_thread(trace, thread, context);
  publish_answer(trace, top, start, flags);
  scratch->taken.store(false, std::memory_order_release);
}

bool has_earlier_handler() {
  return earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN;
}

// The kernel's own SIGURG looks just like one from BPF, so an earlier handler gets them all.
void on_signal(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool from_timer = is_from_timer(info);
  const std::int64_t time = from_timer ? monotonic_time() : 0;
  if (answering) answer_signal(*static_cast<ucontext_t*>(context));
  if (answering && from_timer) publish_tick(*info, *static_cast<ucontext_t*>(context), time);
  errno = saved_errno;
  if (from_timer || !has_earlier_handler()) return;
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, info, context);
  } else {
    earlier_action.sa_handler(signal);
  }
}

struct sigaction current_action() {
  struct sigaction current {};
  ::sigaction(SIGURG, nullptr, &current);
  return current;
}

bool is_an_agents(const struct sigaction& action) {
  return is_in_an_agent(reinterpret_cast<void*>(action.sa_sigaction));
}

bool install_handler() {
  if (current_action().sa_sigaction == on_signal) return true;
  earlier_action = current_action();
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | (earlier_action.sa_flags & SA_ONSTACK);
  // AsyncGetCallTrace must not be entered again, by us or by another profiler. Faults stay
  // deliverable, because the JVM probes memory with them.
  ::sigfillset(&action.sa_mask);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP}) {
    ::sigdelset(&action.sa_mask, fault);
  }
  return ::sigaction(SIGURG, &action, nullptr) == 0;
}

bool start_answers() {
  if (vm.async_get_call_trace == nullptr || !vm.has_thread_key) return false;
  if (!handler_installed) handler_installed = install_handler();
  if (is_an_agents(earlier_action) ? other_agents.shares_signal : has_earlier_handler()) {
    control().conditions |= channel::kSignalShared;
  }
  answering = handler_installed && set_event(JVMTI_EVENT_CLASS_LOAD, true);
  return answering;
}

// Another agent's handler passes our signals on.
void check_handler(JNIEnv* /*env*/) {
  const struct sigaction current = current_action();
  if (current.sa_sigaction != on_signal && !is_an_agents(current)) {
    control().conditions |= channel::kSignalTaken;
  }
}

// The handler stays, since a later one may chain to it. But an earlier agent gets its place back.
void stop_answers() {
  answering = false;
  set_event(JVMTI_EVENT_CLASS_LOAD, false);
  if (is_an_agents(earlier_action) && current_action().sa_sigaction == on_signal) {
    handler_installed = ::sigaction(SIGURG, &earlier_action, nullptr) != 0;
  }
}

}  // namespace

constinit const Feature kAnswersFeature{
    .needed_for = channel::kAnswers | channel::kAudits,
    // AsyncGetCallTrace refuses to work unless someone listens to this event.
    .set_callbacks =
        [](jvmtiEventCallbacks& callbacks) {
          callbacks.ClassLoad = [](jvmtiEnv*, JNIEnv*, jthread, jclass) {};
        },
    .start = start_answers,
    .catch_up = check_handler,
    .stop = stop_answers,
};

}  // namespace jvmbpf::agent
