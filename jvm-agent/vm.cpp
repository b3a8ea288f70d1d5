#include "jvm-agent/vm.h"

#include <dlfcn.h>

#include <cstring>
#include <initializer_list>

#include "jvm-agent/careful_reader.h"
#include "jvm-agent/vm_structs.h"

namespace jvmbpf::agent {

Vm vm;

namespace {

// "25.472-b08" is 8u472; later releases say "17.0.15+6" or "25+36".
void read_version() {
  JvmtiMemory<char> text;
  if (vm.jvmti->GetSystemProperty("java.vm.version", text.out()) != JVMTI_ERROR_NONE) return;
  int parts[3] = {};
  int part = 0;
  for (const char* at = text.get(); part < 3 && (*at == '.' || (*at >= '0' && *at <= '9')); ++at) {
    if (*at == '.') {
      ++part;
    } else if (parts[part] < 100'000) {
      parts[part] = parts[part] * 10 + (*at - '0');
    }
  }
  jint jvmti_version = 0;
  vm.jvmti->GetVersionNumber(&jvmti_version);
  const int major = (jvmti_version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
  vm.release = major < 9 ? 8 : major;
  vm.update = major < 9 ? parts[1] : parts[2];
}

// A thread's JNIEnv is a field of its Thread, which gives away the key that holds the Thread.
void find_thread_key(JNIEnv* env) {
  constexpr pthread_key_t kKeys = 128;  // All of musl's, which does not check a key's range.
  constexpr std::uintptr_t kThreadSize = 4096;
  std::uintptr_t nearest = kThreadSize;
  for (pthread_key_t key = 0; key < kKeys; ++key) {
    const auto distance = reinterpret_cast<std::uintptr_t>(env) -
                          reinterpret_cast<std::uintptr_t>(::pthread_getspecific(key));
    if (distance >= nearest) continue;
    nearest = distance;
    vm.thread_key = key;
    vm.has_thread_key = true;
  }
}

AddressRange find_code_cache(const VmStructs& structs) {
  const std::uintptr_t heap = structs.static_word("CodeCache", "_heap");  // JDK 8 only.
  if (heap == 0) {
    return {structs.static_word("CodeCache", "_low_bound"),
            structs.static_word("CodeCache", "_high_bound")};
  }
  const std::uintptr_t space = heap + structs.offset("CodeHeap", "_memory");
  return {value_at<std::uintptr_t>(space + structs.offset("VirtualSpace", "_low_boundary")),
          value_at<std::uintptr_t>(space + structs.offset("VirtualSpace", "_high_boundary"))};
}

void read_layout(const VmStructs& structs) {
  vm.code_cache = find_code_cache(structs);
  if (const auto queue = structs.static_word("AbstractInterpreter", "_code"); queue != 0) {
    const auto begin =
        value_at<std::uintptr_t>(queue + structs.offset("StubQueue", "_stub_buffer"));
    const auto size = value_at<std::uint32_t>(queue + structs.offset("StubQueue", "_buffer_limit"));
    vm.interpreter = {begin, begin + size};
  }
  constexpr std::uintptr_t kCallStubReach = 256;  // Either side of its one call.
  if (const auto call = structs.static_word("StubRoutines", "_call_stub_return_address")) {
    vm.call_stub = {call - kCallStubReach, call + kCallStubReach};
  }
  vm.blob_name_offset = structs.offset("CodeBlob", "_name");
  vm.code_begin_offset = structs.offset("CodeBlob", "_code_begin");
  vm.code_offset_offset = structs.offset("CodeBlob", "_code_offset");
  vm.compile_level_offset = structs.offset("nmethod", "_comp_level");
  vm.compile_id_offset = structs.offset("nmethod", "_compile_id");
  vm.pending_monitor_offset = structs.offset("JavaThread", "_current_pending_monitor") |
                              structs.offset("Thread", "_current_pending_monitor");
  vm.monitor_owner_offset = structs.offset("ObjectMonitor", "_owner");
  vm.method_size = structs.size_of("Method");
  for (const char* type : {"JavaThread", "Thread"}) {  // Thread has them, whichever lists them.
    vm.stack_base_offset |= structs.offset(type, "_stack_base");
    vm.stack_size_offset |= structs.offset(type, "_stack_size");
  }
  const std::uintptr_t anchor = structs.offset("JavaThread", "_anchor");
  const std::uintptr_t pc = structs.offset("JavaFrameAnchor", "_last_Java_pc");
  if (anchor == 0 || pc == 0) return;
  vm.thread_state_offset = structs.offset("JavaThread", "_thread_state");
  vm.last_java_sp_offset = anchor + structs.offset("JavaFrameAnchor", "_last_Java_sp");
  vm.last_java_pc_offset = anchor + pc;
}

// The header lies a little before the instructions, and is the first thing there that leads to
// them.
std::uintptr_t nmethod_of(const void* code) {
  if (vm.compile_id_offset == 0 || (vm.code_begin_offset | vm.code_offset_offset) == 0) return 0;
  constexpr std::uintptr_t kReach = 256 << 10;
  const auto begin = reinterpret_cast<std::uintptr_t>(code);
  CarefulReader memory{begin};
  CarefulReader names{0};
  for (auto blob = (begin - vm.compile_id_offset) & ~std::uintptr_t{7}; begin - blob < kReach;
       blob -= 8) {
    const std::uintptr_t target =
        vm.code_begin_offset != 0 ? memory.word(blob + vm.code_begin_offset)
                                  : blob + memory.at<std::uint32_t>(blob + vm.code_offset_offset);
    if (target != begin) continue;
    const std::uintptr_t name = memory.word(blob + vm.blob_name_offset);
    if (names.matches(name, "nmethod") || names.matches(name, "native nmethod")) return blob;
  }
  return 0;
}

}  // namespace

std::uint32_t compile_id_of(const void* code) {
  const std::uintptr_t nmethod = nmethod_of(code);
  return nmethod == 0 ? 0 : value_at<std::uint32_t>(nmethod + vm.compile_id_offset);
}

int compile_level_of(const void* code) {
  const std::uintptr_t nmethod = vm.compile_level_offset == 0 ? 0 : nmethod_of(code);
  return nmethod == 0 ? 0 : value_at<std::uint8_t>(nmethod + vm.compile_level_offset);
}

void inspect_vm(JNIEnv* env) {
  if (vm.release != 0) return;
  read_version();
  find_thread_key(env);
  // A program that embeds a JVM may have kept libjvm's symbols out of the global scope.
  Dl_info library{};
  if (::dladdr(reinterpret_cast<void*>(vm.java->functions->GetEnv), &library) == 0) return;
  void* libjvm = ::dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (libjvm == nullptr || ::dlsym(libjvm, "gHotSpotVMStructs") == nullptr) return;
  vm.libjvm = libjvm;
  vm.async_get_call_trace =
      reinterpret_cast<decltype(vm.async_get_call_trace)>(::dlsym(libjvm, "AsyncGetCallTrace"));
  read_layout(VmStructs{libjvm});
}

}  // namespace jvmbpf::agent
