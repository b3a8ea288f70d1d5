#include "jvm-agent/native_binding.h"

#include <dlfcn.h>

#include "jvm-agent/careful_reader.h"
#include "jvm-agent/jdk_changes.h"
#include "jvm-agent/own_names.h"
#include "jvm-agent/vm.h"
#include "jvm-agent/vm_structs.h"

namespace jvmbpf::agent {
namespace {

// From JDK 14 on, RegisterNatives prints a warning on the program's output unless its caller's
// caller is in a boot class. This one is:
//   final class jvmbpf.BinderBUILDTAG { static void run() { bind(); } static native void bind(); }
constexpr char kBinderClass[] =
    "\xca\xfe\xba\xbe\0\0\0\x34\0\x0b"        // Java 8, and ten constants:
    "\1\0\x15jvmbpf/BinderBUILDTAG\7\0\1"     // 1, 2: this class.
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
  jclass klass = define_tagged_class(env, kBinderClass, sizeof(kBinderClass) - 1);
  const JNINativeMethod bind = native_method("bind", "()V", on_bind);
  if (klass == nullptr || env->RegisterNatives(klass, &bind, 1) != JNI_OK) return;
  binder_run = env->GetStaticMethodID(klass, "run", "()V");
  if (binder_run != nullptr) binder = static_cast<jclass>(env->NewGlobalRef(klass));
}

// A class lists its methods' ids by their numbers. Only Object and its direct subclasses are
// searched.
std::uintptr_t method_with_number(std::uintptr_t id) {
  constexpr int kMostClasses = 1 << 20;  // Classes come and go meanwhile.
  const VmStructs structs{vm.libjvm};
  const std::uintptr_t ids_at = structs.offset("InstanceKlass", "_methods_jmethod_ids"),
                       methods_at = structs.offset("InstanceKlass", "_methods"),
                       layout_at = structs.offset("Klass", "_layout_helper"),
                       sibling_at = structs.offset("Klass", "_next_sibling"),
                       constant_at = structs.offset("Method", "_constMethod"),
                       number_at = structs.offset("ConstMethod", "_method_idnum");
  CarefulReader classes{0}, memory{0};
  const auto search = [&](std::uintptr_t klass) -> std::uintptr_t {
    const std::uintptr_t ids = classes.word(klass + ids_at),
                         methods = classes.word(klass + methods_at);
    const auto count = memory.at<std::uint16_t>(ids);
    std::uintptr_t number = 0;
    while (number < count && memory.word(ids + 8 + 8 * number) != id) ++number;
    for (std::uintptr_t i = 0; number < count && i < memory.at<std::uint16_t>(methods); ++i) {
      const std::uintptr_t method = memory.word(methods + 8 + 8 * i);
      if (memory.at<std::uint16_t>(memory.word(method + constant_at) + number_at) == number)
        return method;
    }
    return 0;
  };
  const std::uintptr_t object =
      structs.static_word("vmClasses", "_klasses[static_cast<int>(vmClassID::Object_klass_knum)]");
  std::uintptr_t method = search(object);
  std::uintptr_t klass = classes.word(object + structs.offset("Klass", "_subklass"));
  for (int i = 0; method == 0 && klass != 0 && i < kMostClasses; ++i) {
    // An array class has other things there.
    if (classes.at<std::int32_t>(klass + layout_at) > 0) method = search(klass);
    klass = classes.word(klass + sibling_at);
  }
  return method;
}

}  // namespace

// A native Method has its function right behind it.
void* bound_function(jmethodID id) {
  if (vm.method_size == 0) return nullptr;
  CarefulReader memory{0};
  const auto number = reinterpret_cast<std::uintptr_t>(id);
  const std::uintptr_t method =
      vm.release >= jdk::kMethodIdsAreNumbers ? method_with_number(number) : memory.word(number);
  void* function = memory.at<void*>(method + vm.method_size);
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
