#include "jvm-agent/java_locks.h"

#include <cstdio>
#include <cstring>

#include "jvm-agent/jdk_changes.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

constexpr char kLocksPackage[] = "java/util/concurrent/locks/";

struct {
  jfieldID blocker, java_thread, holder, status;
  jclass virtual_thread;
} thread_fields;

struct QueueFields {
  jclass klass, condition;
  jfieldID head, tail, state, next, previous, thread, lock_of_condition;
  jfieldID status;  // Only of the nodes of a StampedLock before JDK 14.
  bool has_long_state;
};
QueueFields queue_fields[3];
constexpr const QueueFields& stamped_fields = queue_fields[2];

// Each gives null for what is not there.
jclass global_class(JNIEnv* env, const char* name) {
  jclass klass = env->FindClass(name);
  env->ExceptionClear();
  return static_cast<jclass>(klass != nullptr ? env->NewGlobalRef(klass) : nullptr);
}

jfieldID field_in(JNIEnv* env, jclass klass, const char* name, const char* type) {
  jfieldID field = klass != nullptr ? env->GetFieldID(klass, name, type) : nullptr;
  env->ExceptionClear();
  return field;
}

struct LockClassName {
  LockClassName(const char* outer, const char* inner) {
    std::snprintf(name, sizeof(name), "%s%s%s", kLocksPackage, outer, inner);
    std::snprintf(type, sizeof(type), "L%s;", name);
  }
  char name[100];
  char type[104];
};

QueueFields find_queue_fields(JNIEnv* env, const char* name, bool has_long_state) {
  const bool is_stamped = std::strcmp(name, "StampedLock") == 0;
  const bool is_rewritten = vm.release >= jdk::kRewrittenLocks;
  const bool has_wnodes = is_stamped && !is_rewritten;
  const LockClassName own{name, ""};
  const LockClassName node{name, has_wnodes ? "$WNode" : "$Node"};
  jclass klass = global_class(env, own.name);
  jclass node_class = global_class(env, node.name);
  jclass condition =
      is_stamped ? nullptr : global_class(env, LockClassName{name, "$ConditionObject"}.name);
  const QueueFields fields{
      .klass = klass,
      .condition = condition,
      .head = field_in(env, klass, has_wnodes ? "whead" : "head", node.type),
      .tail = field_in(env, klass, has_wnodes ? "wtail" : "tail", node.type),
      .state = field_in(env, klass, "state", has_long_state ? "J" : "I"),
      .next = field_in(env, node_class, "next", node.type),
      .previous = field_in(env, node_class, "prev", node.type),
      .thread = field_in(env, node_class, is_rewritten ? "waiter" : "thread", "Ljava/lang/Thread;"),
      .lock_of_condition = field_in(env, condition, "this$0", own.type),
      .status = has_wnodes ? field_in(env, node_class, "status", "I") : nullptr,
      .has_long_state = has_long_state};
  const bool is_whole =
      fields.head && fields.tail && fields.state && fields.next && fields.previous && fields.thread;
  return is_whole ? fields : QueueFields{};
}

const QueueFields* queue_fields_of(JNIEnv* env, jobject lock) {
  for (const QueueFields& fields : queue_fields) {
    if (fields.klass != nullptr && env->IsInstanceOf(lock, fields.klass)) return &fields;
  }
  return nullptr;
}

// Gives up the reference to `object`, which may be null.
jobject follow_field(JNIEnv* env, jobject object, jfieldID field) {
  if (object == nullptr) return nullptr;
  jobject value = env->GetObjectField(object, field);
  env->DeleteLocalRef(object);
  return value;
}

}  // namespace

bool find_lock_fields(JNIEnv* env) {
  auto& fields = thread_fields;
  if (fields.blocker == nullptr) {
    jclass thread = global_class(env, "java/lang/Thread");
    jclass holder = thread;
    if (vm.release >= jdk::kVirtualThreads) {
      holder = global_class(env, "java/lang/Thread$FieldHolder");
      fields.holder = field_in(env, thread, "holder", "Ljava/lang/Thread$FieldHolder;");
      fields.virtual_thread = global_class(env, "java/lang/BaseVirtualThread");
    }
    fields.blocker = field_in(env, thread, "parkBlocker", "Ljava/lang/Object;");
    fields.java_thread = field_in(env, thread, "eetop", "J");
    fields.status = field_in(env, holder, "threadStatus", "I");
    queue_fields[0] = find_queue_fields(env, "AbstractQueuedSynchronizer", false);
    queue_fields[1] = find_queue_fields(env, "AbstractQueuedLongSynchronizer", true);
    queue_fields[2] = find_queue_fields(env, "StampedLock", true);
  }
  return fields.blocker && fields.java_thread && fields.status &&
         (vm.release < jdk::kVirtualThreads || (fields.holder && fields.virtual_thread));
}

std::uintptr_t own_java_thread() {
  return vm.has_thread_key ? reinterpret_cast<std::uintptr_t>(::pthread_getspecific(vm.thread_key))
                           : 0;
}

std::uintptr_t java_thread_of(JNIEnv* env, jthread thread) {
  return static_cast<std::uintptr_t>(env->GetLongField(thread, thread_fields.java_thread));
}

bool is_virtual(JNIEnv* env, jthread thread) {
  return thread_fields.virtual_thread != nullptr &&
         env->IsInstanceOf(thread, thread_fields.virtual_thread);
}

jobject status_holder_of(JNIEnv* env, jthread thread) {
  return thread_fields.holder != nullptr ? env->GetObjectField(thread, thread_fields.holder)
                                         : env->NewLocalRef(thread);
}

jint status_in(JNIEnv* env, jobject holder) {
  return env->GetIntField(holder, thread_fields.status);
}

ParkedOn parked_on(JNIEnv* env, jthread thread, std::span<char> signature) {
  ParkedOn parked{env->GetObjectField(thread, thread_fields.blocker)};
  if (parked.lock == nullptr) return {};
  for (const QueueFields& fields : queue_fields) {
    if (fields.lock_of_condition != nullptr && env->IsInstanceOf(parked.lock, fields.condition)) {
      parked = {follow_field(env, parked.lock, fields.lock_of_condition), true};
      break;
    }
  }
  if (parked.lock == nullptr) return {};
  copy_class_signature(env, parked.lock, signature);
  const bool is_lock = std::strncmp(&signature[1], kLocksPackage, sizeof(kLocksPackage) - 1) == 0 &&
                       std::strstr(signature.data(), "Condition") == nullptr;
  return is_lock ? parked : ParkedOn{};
}

jobject first_node_if_of(JNIEnv* env, jobject lock, jthread thread) {
  const QueueFields* fields = queue_fields_of(env, lock);
  if (fields == nullptr) return nullptr;
  jobject node = follow_field(env, env->GetObjectField(lock, fields->head), fields->next);
  return node != nullptr && env->IsSameObject(env->GetObjectField(node, fields->thread), thread)
             ? node
             : nullptr;
}

bool spins_for_long(JNIEnv* env, jobject lock) {
  return stamped_fields.status != nullptr && env->IsInstanceOf(lock, stamped_fields.klass);
}

// A node that gets the lock becomes the head, which has nothing before it.
bool is_in_stamped_queue(JNIEnv* env, jobject node) {
  constexpr jint kCancelled = 1;
  jobject previous = env->GetObjectField(node, stamped_fields.previous);
  if (previous == nullptr) return false;
  env->DeleteLocalRef(previous);
  return env->GetIntField(node, stamped_fields.status) != kCancelled;
}

bool keeps_out(JNIEnv* env, jobject lock, std::uintptr_t java_thread) {
  constexpr int kLongestQueue = 4096;
  const QueueFields* fields = queue_fields_of(env, lock);
  if (fields == nullptr || (fields->has_long_state ? env->GetLongField(lock, fields->state)
                                                   : env->GetIntField(lock, fields->state)) == 0) {
    return false;
  }
  bool found = false;
  jobject node = env->GetObjectField(lock, fields->tail);
  for (int i = 0; i < kLongestQueue && node != nullptr && !found; ++i) {
    if (jobject thread = env->GetObjectField(node, fields->thread)) {
      found = java_thread_of(env, thread) == java_thread;
      env->DeleteLocalRef(thread);
    }
    node = follow_field(env, node, fields->previous);
  }
  if (node != nullptr) env->DeleteLocalRef(node);
  return found;
}

void copy_class_signature(JNIEnv* env, jobject object, std::span<char> signature) {
  jclass klass = env->GetObjectClass(object);
  JvmtiMemory<char> text;
  vm.jvmti->GetClassSignature(klass, text.out(), nullptr);
  env->DeleteLocalRef(klass);
  const std::size_t size = text.get() != nullptr ? ::strnlen(text.get(), signature.size() - 1) : 0;
  if (size != 0) std::memcpy(signature.data(), text.get(), size);
  signature[size] = '\0';
}

}  // namespace jvmbpf::agent
