#pragma once

#include <functional>
#include <map>
#include <random>
#include <set>
#include <span>

#include "base/clock.h"
#include "symbolizer/hotspot/concurrent_set.h"

namespace jvmbpf {

// Finds virtual threads in the sets in which the JDK keeps them for thread dumps.
class ThreadContainers {
 public:
  // Reads one, and gives what is to be done if nothing has moved meanwhile.
  using Reader = std::function<std::function<void()>(const JavaObject& thread)>;
  // Those that were kept since the last call each stand for that many.
  using Scaler = std::function<void(double stands_for)>;
  struct Request {
    std::size_t quota;  // Of threads. With more than that, it visits some at random.
    std::span<const std::uint64_t> wanted{};  // Ids that it visits in any case.
    bool may_sleep = false;                   // Until a collection is over, and take its time.
  };

  explicit ThreadContainers(JavaObjects& objects);

  // Whether the JVM has ever made one. Until then this costs a read. A collection is no hindrance.
  bool are_in_use();
  // Of java.lang.VirtualThread.
  [[nodiscard]] JavaObject statics() const { return objects_.statics_of(virtual_thread_); }
  // Which threads are in no set, as of the last sample(), or nothing.
  [[nodiscard]] std::string_view unlisted() const;
  // False if a collection got in the way, and too few were visited.
  bool sample(const Request& request, const Reader& read, const Scaler& scale);
  // Null unless it is in one of the larger sets of the last sample().
  JavaObject find(std::uint64_t id);

 private:
  using SetId = std::optional<std::uint32_t>;  // Its container's hash in the registry, or the root.
  struct Chosen {
    SetId id;
    std::uint64_t size;
    double stands_for;
  };
  using EntryReader = std::function<std::function<void()>(const ConcurrentSet::Entry&)>;

  [[nodiscard]] bool is_initialised(std::uint64_t klass) const;
  void find_new_classes();
  [[nodiscard]] std::uint64_t class_named(std::string_view name) const;
  [[nodiscard]] std::optional<ConcurrentSet> registry() const;
  [[nodiscard]] std::optional<ConcurrentSet> threads_of(const JavaObject& reference) const;
  [[nodiscard]] std::optional<ConcurrentSet> locate(SetId id) const;
  bool wait_out_pause();
  // How many entries each of those that it has visited stands for.
  std::optional<double> visit(const std::function<std::optional<ConcurrentSet>()>& locate,
                              std::size_t quota, const EntryReader& read);
  std::optional<std::vector<Chosen>> choose_sets(std::size_t quota);

  JavaObjects& objects_;
  std::uint64_t virtual_thread_ = 0;
  std::uint64_t newest_class_ = 0;
  std::map<std::string, std::uint64_t, std::less<>> classes_;  // The few that matter here.
  std::set<std::uint32_t> large_sets_;
  std::vector<SetId> searched_sets_;
  Nanos deadline_ = 0;  // The JVM's user can make up a heap of any size.
  bool tracks_all_ = true, has_sampled_ = false, may_sleep_ = false;
  std::minstd_rand random_{std::random_device{}()};
};

}  // namespace jvmbpf
