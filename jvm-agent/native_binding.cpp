#include "jvm-agent/native_binding.h"

#include <dlfcn.h>

#include "jvm-agent/careful_reader.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

// From JDK 14 on, RegisterNatives prints a warning on the program's output unless its caller's
// caller is in a boot class. This one is:
//   final class jvmbpf.Binder { static void run() { bind(); } static native void bind(); }
constexpr char kBinderClass[] =
    "\xca\xfe\xba\xbe\0\0\0\x34\0\x0b"        // Java 8, and ten constants:
    "\1\0\x0djvmbpf/Binder\7\0\1"             // 1, 2: this class.
    "\1\0\x10java/lang/Object\7\0\3"          // 3, 4: its parent.
    "\1\0\3run\1\0\4bind\1\0\3()V\1\0\4Code"  // 5 to 8.
    "\x0c\0\6\0\7\x0a\0\2\0\x09"              // 9, 10: a reference to bind.
    "\0\x30\0\2\0\4\0\0\0\0\0\2"              // No interface or field, and two methods:
    "\0\x08\0\5\0\7\0\1\0\x08\0\0\0\x10"      // run, with 16 bytes of Code:
    "\0\0\0\0\0\0\0\4\xb8\0\x0a\xb1\0\0\0\0"  // invokestatic 10, return.
    "\1\x08\0\6\0\7\0\0"                      // bind.
    "\0\0";

jclass binder;
jmethodID binder_run;
struct {
  jclass klass;
  const JNINativeMethod* method;
  bool done;
} binding;

void JNICALL on_bind(JNIEnv* env, jclass /*binder*/) {
  binding.done = env->RegisterNatives(binding.klass, binding.method, 1) == JNI_OK;
}

void define_binder(JNIEnv* env) {
  jclass klass = env->DefineClass(nullptr, nullptr, reinterpret_cast<const jbyte*>(kBinderClass),
                                  sizeof(kBinderClass) - 1);
  const JNINativeMethod bind{const_cast<char*>("bind"), const_cast<char*>("()V"),
                             reinterpret_cast<void*>(on_bind)};
  if (klass == nullptr || env->RegisterNatives(klass, &bind, 1) != JNI_OK) return;
  binder_run = env->GetStaticMethodID(klass, "run", "()V");
  if (binder_run != nullptr) binder = static_cast<jclass>(env->NewGlobalRef(klass));
}

}  // namespace

// An id points at the address of a Method, and a native one has its function right behind it.
void* bound_function(jmethodID method) {
  if (vm.method_size == 0) return nullptr;
  CarefulReader memory{0};
  void* function =
      memory.at<void*>(memory.word(reinterpret_cast<std::uintptr_t>(method)) + vm.method_size);
  Dl_info library{};
  return ::dladdr(function, &library) != 0 ? function : nullptr;
}

bool bind_function(JNIEnv* env, jclass klass, const JNINativeMethod& method) {
  binding = {static_cast<jclass>(env->NewGlobalRef(klass)), &method, false};
  if (binder == nullptr) define_binder(env);
  if (binder != nullptr) env->CallStaticVoidMethod(binder, binder_run);
  env->ExceptionClear();
  env->DeleteGlobalRef(binding.klass);
  return binding.done;
}

}  // namespace jvmbpf::agent
