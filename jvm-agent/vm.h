// What the agent knows of the JVM around it.
#pragma once

#include <jvmti.h>
#include <pthread.h>

#include <cstdint>

namespace jvmbpf::agent {

struct AddressRange {
  std::uintptr_t begin;
  std::uintptr_t end;
  [[nodiscard]] bool contains(std::uintptr_t address) const {
    return address >= begin && address < end;
  }
};

struct CallFrame {
  jint bci;
  jmethodID method;
};

struct CallTrace {
  JNIEnv* env;
  jint count;  // Or an error code.
  CallFrame* frames;
};

struct Vm {
  JavaVM* java;
  jvmtiEnv* jvmti;

  // The rest is set by inspect_vm(), before the signal handler is installed.
  int release;  // 8, 11, 17, ...
  int update;   // 472 for 8u472; 15 for 17.0.15.
  void (*async_get_call_trace)(CallTrace*, jint depth, void* context);
  bool has_thread_key;
  pthread_key_t thread_key;  // Where HotSpot keeps its Thread*.

  // The agent works without these. Each is zero where the JVM's tables lack it.
  AddressRange code_cache;
  AddressRange interpreter;
  AddressRange call_stub;
  std::uintptr_t thread_state_offset;
  std::uintptr_t last_java_sp_offset;
  std::uintptr_t last_java_pc_offset;
  std::uintptr_t stack_base_offset;
  std::uintptr_t stack_size_offset;
  std::uintptr_t blob_name_offset;
  std::uintptr_t code_begin_offset;   // Of a pointer, from JDK 9 to 22.
  std::uintptr_t code_offset_offset;  // Of a distance, in the others.
  std::uintptr_t compile_level_offset;
  std::uintptr_t compile_id_offset;
  std::uintptr_t pending_monitor_offset;
  std::uintptr_t monitor_owner_offset;
  std::uintptr_t method_size;
  void* libjvm;  // For dlsym.
};

extern Vm vm;

// Call on a thread that is attached to the JVM.
void inspect_vm(JNIEnv* env);

// Of the nmethod whose instructions begin there, which must be alive. 0 if it can't be found.
std::uint32_t compile_id_of(const void* code);
int compile_level_of(const void* code);

// Memory that a JVMTI function returned.
template <typename T>
class JvmtiMemory {
 public:
  JvmtiMemory() = default;
  JvmtiMemory(const JvmtiMemory&) = delete;
  JvmtiMemory& operator=(const JvmtiMemory&) = delete;
  ~JvmtiMemory() {
    if (data_ != nullptr) vm.jvmti->Deallocate(reinterpret_cast<unsigned char*>(data_));
  }
  T** out() { return &data_; }
  [[nodiscard]] T* get() const { return data_; }

 private:
  T* data_ = nullptr;
};

// Of a thread that is attached.
inline JNIEnv* current_env() {
  JNIEnv* env = nullptr;
  vm.java->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6);
  return env;
}

template <typename Function>
JNINativeMethod native_method(const char* name, const char* descriptor, Function* function) {
  return {const_cast<char*>(name), const_cast<char*>(descriptor),
          reinterpret_cast<void*>(function)};
}

inline bool set_event(jvmtiEvent event, bool on) {
  return vm.jvmti->SetEventNotificationMode(on ? JVMTI_ENABLE : JVMTI_DISABLE, event, nullptr) ==
         JVMTI_ERROR_NONE;
}

}  // namespace jvmbpf::agent
