// The `exceptions` event. JVMTI's own needs a capability that can't be had after start-up, so this
// hooks the call by which libjava has the JVM fill in a stack trace.
#include <dlfcn.h>

#include "jvm-agent/import_table.h"
#include "jvm-agent/probe.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

Thinner exception_thinner;
ImportHook fill_hook[1];

void JNICALL on_fill_in_stack_trace(JNIEnv* env, jobject throwable) {
  if (const std::uint64_t count = exception_thinner.weigh(1)) {
    channel::ProbeCall call{.kind = channel::ProbeKind::kException, .value = count};
    set_class_of(call, env, throwable);
    fire_probe(call);
  }
  reinterpret_cast<decltype(&on_fill_in_stack_trace)>(fill_hook->original)(env, throwable);
}

// The loader binds an import at its first call, and only a bound one is hooked.
void make_one_exception(JNIEnv* env) {
  if (jclass klass = env->FindClass("java/lang/Throwable")) env->ThrowNew(klass, nullptr);
  env->ExceptionClear();
}

bool start_exceptions() {
  constexpr const char* kFunction = "JVM_FillInStackTrace";
  void* original = vm.libjvm != nullptr ? ::dlsym(vm.libjvm, kFunction) : nullptr;
  if (original == nullptr) return false;
  *fill_hook = {kFunction, original, reinterpret_cast<void*>(on_fill_in_stack_trace), false};
  make_one_exception(current_env());
  exception_thinner.start(control().exception_interval, channel::kExceptionsThinned);
  install_hooks(fill_hook);
  return true;
}

}  // namespace

constinit const Feature kExceptionsFeature{
    .needed_for = channel::kExceptions,
    .set_callbacks = nullptr,
    .start = start_exceptions,
    .catch_up =
        [](JNIEnv* /*env*/) {
          exception_thinner.tick();
          install_hooks(fill_hook);  // It gives way to a library that is being loaded.
        },
    .stop =
        [] {
          if (fill_hook->original != nullptr) remove_hooks(fill_hook);
        },
};

}  // namespace jvmbpf::agent
