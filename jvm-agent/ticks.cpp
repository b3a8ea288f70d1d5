// All of this file runs in signal context.
#include "jvm-agent/ticks.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "jvm-agent/ring.h"
#include "jvm-agent/timer_records.h"
#include "jvm-agent/top_frame.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {

char timer_mark;

namespace {

std::uintptr_t thread_field(const char* thread, std::uintptr_t offset) {
  return *reinterpret_cast<const volatile std::uintptr_t*>(thread + offset);
}

// The native frames or the stub on top of the stack. Only the JVM knows for certain where a stack
// ends, so a thread that is not its own, or that runs on another stack, gives none.
AddressRange native_part_of_stack(const FrameRegisters& top) {
  const auto* thread = static_cast<const char*>(::pthread_getspecific(vm.thread_key));
  const bool is_generated = vm.code_cache.contains(top.pc);
  if (thread == nullptr || vm.stack_base_offset == 0 || vm.stack_size_offset == 0 ||
      ring_bytes_used() > channel::kRingSize / (is_generated ? 4 : 2)) {
    return {};
  }
  const std::uintptr_t base = thread_field(thread, vm.stack_base_offset);
  const std::uintptr_t size = thread_field(thread, vm.stack_size_offset);
  // The kernel put the signal's frame below the red zone, so that is mapped.
  const std::uintptr_t begin = top.sp - channel::kUnderSp;
  if (base == 0 || !AddressRange{base - size, base}.contains(begin)) return {};
  constexpr std::uintptr_t kStubAndCaller = 1024;
  AddressRange part{
      begin, std::min(base, begin + (is_generated ? kStubAndCaller : channel::kMaxTickStack))};
  JNIEnv* env = nullptr;
  if (vm.last_java_sp_offset != 0 &&
      vm.java->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) == JNI_OK) {
    const std::uintptr_t java = thread_field(thread, vm.last_java_sp_offset);
    constexpr std::uintptr_t kArguments = 256;  // Some calls push them below the Java frame's sp.
    if (part.contains(java)) part.end = std::min(part.end, java + kArguments);
  }
  constexpr std::uintptr_t kPage = 4096;  // The walker reads up to the end of one.
  part.end = std::min(base, (part.end + kPage - 1) & ~(kPage - 1));
  return part;
}

void set_timer(int timer, std::int64_t first, std::int64_t interval) {
  constexpr std::int64_t kSecond = 1'000'000'000;
  const itimerspec times{{interval / kSecond, interval % kSecond},
                         {first / kSecond, first % kSecond}};
  ::syscall(SYS_timer_settime, timer, 0, &times, nullptr);
}

// True if this was the timer's first signal.
bool begin_periods(int timer, std::int64_t time) {
  itimerspec times{};
  ::syscall(SYS_timer_gettime, timer, &times);
  if (times.it_interval.tv_sec != 0 || times.it_interval.tv_nsec != channel::kFirstTickUnit) {
    return false;
  }
  // With a random start, a thread that runs for less than a period gets its share of samples.
  const auto period = std::max<std::int64_t>(control().timer_period, channel::kFirstTickUnit + 1);
  const auto random = static_cast<std::uint64_t>(time) * 0x9e3779b97f4a7c15 >> 32;
  set_timer(timer, 1 + static_cast<std::int64_t>(random) % period, period);
  return true;
}

}  // namespace

void await_first_tick(int timer) { set_timer(timer, 1, channel::kFirstTickUnit); }

void publish_tick(const siginfo_t& info, const ucontext_t& context, std::int64_t time) {
  const FrameRegisters top = registers_of(context);
  channel::Tick tick{.time = time,
                     .tid = static_cast<std::uint32_t>(::syscall(SYS_gettid)),
                     .periods = 1 + static_cast<std::uint32_t>(info.si_overrun),
                     .in_code_cache = vm.code_cache.contains(top.pc),
                     .ip = top.pc};
  if (begin_periods(info.si_timerid, time)) {
    tick.first_run = static_cast<std::uint16_t>(std::min<std::uint32_t>(tick.periods, UINT16_MAX));
    tick.periods = 0;
  }
  unsigned cpu = 0;
  ::syscall(SYS_getcpu, &cpu, nullptr, nullptr);
  tick.cpu = static_cast<std::uint16_t>(cpu);
  ::prctl(PR_GET_NAME, tick.comm);
  number_registers(context, tick.registers);

  const AddressRange stack = native_part_of_stack(top);
  RecordWriter writer{channel::RecordType::kTick, sizeof(tick) + (stack.end - stack.begin)};
  if (!writer) {
    control().lost_ticks += std::max(tick.periods, 1U);
    return;
  }
  writer.append(tick);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address comes from a register.
  writer.append(reinterpret_cast<const void*>(stack.begin), stack.end - stack.begin);
}

}  // namespace jvmbpf::agent
