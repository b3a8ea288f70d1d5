// All of this file runs in signal context.
#include "jvm-agent/ticks.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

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

// The native frames on top of the stack. Only the JVM knows for certain where a stack ends, so a
// thread that is not its own, or that runs on another stack, gives none.
AddressRange native_part_of_stack(const FrameRegisters& top) {
  const auto* thread = static_cast<const char*>(::pthread_getspecific(vm.thread_key));
  if (thread == nullptr || vm.stack_base_offset == 0 || vm.stack_size_offset == 0 ||
      vm.code_cache.contains(top.pc) || ring_bytes_used() > channel::kRingSize / 2) {
    return {};
  }
  const std::uintptr_t base = thread_field(thread, vm.stack_base_offset);
  const std::uintptr_t size = thread_field(thread, vm.stack_size_offset);
  // The kernel put the signal's frame below the red zone, so that is mapped.
  const std::uintptr_t begin = top.sp - channel::kUnderSp;
  if (base == 0 || !AddressRange{base - size, base}.contains(begin)) return {};
  AddressRange part{begin, std::min(base, begin + channel::kMaxTickStack)};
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

}  // namespace

void publish_tick(const siginfo_t& info, const ucontext_t& context, std::int64_t time) {
  const FrameRegisters top = registers_of(context);
  channel::Tick tick{.time = time,
                     .tid = static_cast<std::uint32_t>(::syscall(SYS_gettid)),
                     .periods = 1 + static_cast<std::uint32_t>(info.si_overrun),
                     .in_code_cache = vm.code_cache.contains(top.pc),
                     .ip = top.pc};
  ::syscall(SYS_getcpu, &tick.cpu, nullptr, nullptr);
  ::prctl(PR_GET_NAME, tick.comm);
  number_registers(context, tick.registers);

  const AddressRange stack = native_part_of_stack(top);
  RecordWriter writer{channel::RecordType::kTick, sizeof(tick) + (stack.end - stack.begin)};
  if (!writer) {
    control().lost_ticks += tick.periods;
    return;
  }
  writer.append(tick);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address comes from a register.
  writer.append(reinterpret_cast<const void*>(stack.begin), stack.end - stack.begin);
}

}  // namespace jvmbpf::agent
