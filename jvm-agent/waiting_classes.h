#pragma once

#include <jni.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <utility>

namespace jvmbpf::agent {

// Classes that wait for their names, held weakly. Nobody calls the JVM with the lock held.
class WaitingClasses {
 public:
  void open() {
    with_lock([&] { open_ = true; });
  }
  void close(JNIEnv* env) {
    with_lock([&] { open_ = false; });
    while (jweak klass = take()) env->DeleteWeakGlobalRef(klass);
  }
  void add(JNIEnv* env, jclass klass) {
    jweak weak = env->NewWeakGlobalRef(klass);
    if (weak == nullptr) return env->ExceptionClear();
    bool added = false;
    with_lock([&] {
      auto* entry = static_cast<Entry*>(open_ ? std::malloc(sizeof(Entry)) : nullptr);
      if (entry == nullptr) return;
      *entry = {weak, nullptr};
      last_ = (first_ == nullptr ? first_ : last_->next) = entry;
      added = true;
      ++count_;
    });
    if (!added) env->DeleteWeakGlobalRef(weak);
  }
  // The oldest, or null.
  jweak take() {
    jweak klass = nullptr;
    with_lock([&] {
      if (first_ == nullptr) return;
      klass = first_->klass;
      std::free(std::exchange(first_, first_->next));
      --count_;
    });
    return klass;
  }
  [[nodiscard]] std::size_t count() const { return count_; }

 private:
  struct Entry {
    jweak klass;
    Entry* next;
  };
  template <typename Work>
  void with_lock(Work work) {
    ::pthread_mutex_lock(&lock_);
    work();
    ::pthread_mutex_unlock(&lock_);
  }

  pthread_mutex_t lock_;
  bool open_;
  Entry* first_;
  Entry* last_;
  std::atomic<std::size_t> count_;
};

}  // namespace jvmbpf::agent
