#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "userspace/ledger/ledger.h"

namespace jvmbpf {

// Reads processes' ledgers on a thread of its own, as often as their cost allows. Each process has
// a key of the caller's choice.
class LedgerKeeper {
 public:
  LedgerKeeper();
  LedgerKeeper(const LedgerKeeper&) = delete;
  ~LedgerKeeper();

  // Has one read, if that is due. With `is_sampled` they have ranges, and come far more often.
  void refresh(std::uint64_t key, Pid pid, bool is_sampled = false);
  // Null until the first has been read. It stays when the process ends.
  [[nodiscard]] std::shared_ptr<const Ledger> latest(std::uint64_t key) const;
  void forget(std::uint64_t key);
  // Whether the latest is of the last time that one was due.
  [[nodiscard]] bool is_current(std::uint64_t key) const;
  void wait_for_asked(Nanos patience);
  // Has a last one read of each of those that has changed, and waits for them.
  void finish(const std::vector<std::uint64_t>& keys, Nanos patience);

 private:
  struct Kept {
    Pid pid{};
    bool is_sampled = false, is_asked = false;
    Nanos cost = 0, failed_at = 0;
    std::shared_ptr<LedgerReader> reader;
    std::shared_ptr<const Ledger> latest;
  };
  void run();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::uint64_t, Kept> kept_;
  bool is_awaited_ = false, is_finishing_ = false, is_closing_ = false;
  std::thread thread_;
};

}  // namespace jvmbpf
