// As in jdk/internal/vm/ThreadContainers.java: a thread is in the root's set, or in that of an
// executor, to which a registry has a weak reference.

#include "symbolizer/hotspot/thread_containers.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "base/clock.h"
#include "symbolizer/hotspot/class_tree.h"
#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

constexpr std::string_view kContainers = "jdk/internal/vm/ThreadContainers";
constexpr std::string_view kTrackingRoot =
    "jdk/internal/vm/ThreadContainers$RootContainer$TrackingRootContainer";
constexpr std::string_view kFlock = "jdk/internal/misc/ThreadFlock";

}  // namespace

ThreadContainers::ThreadContainers(JavaObjects& objects) : objects_(objects) {
  const std::uint64_t thread = well_known_class(objects.vm(), objects.memory(), "Thread");
  const auto subclass = [&](std::uint64_t super, std::string_view name) {
    return find_subclass(objects.memory(), objects.layout(), super, name);
  };
  virtual_thread_ =
      subclass(subclass(thread, "java/lang/BaseVirtualThread"), "java/lang/VirtualThread");
}

// The boot loader's list has the newest first, and never loses one.
void ThreadContainers::find_new_classes() {
  constexpr int kMostClasses = 200'000;
  const VmStructs& vm = objects_.vm();
  const auto loader = vm.offset({"Klass::_class_loader_data"}),
             first = vm.offset({"ClassLoaderData::_klasses"}),
             next = vm.offset({"Klass::_next_link"});
  if (!loader || !first || !next) return;
  const Memory& memory = objects_.memory();
  std::uint64_t klass = pointer_at(memory, pointer_at(memory, virtual_thread_ + *loader) + *first);
  const std::uint64_t known = std::exchange(newest_class_, klass);
  const PageCache pages{memory};
  for (int i = 0; i < kMostClasses && klass != known && klass != 0; ++i) {
    const auto name =
        objects_.layout().symbol(pages, pointer_at(pages, klass + objects_.layout().klass_name));
    if (name == kContainers || name == kTrackingRoot || name == kFlock) classes_[*name] = klass;
    klass = pointer_at(pages, klass + *next);
  }
}

std::uint64_t ThreadContainers::class_named(std::string_view name) const {
  const auto found = classes_.find(name);
  return found == classes_.end() ? 0 : found->second;
}

bool ThreadContainers::is_initialised(std::uint64_t klass) const {
  const auto state = objects_.vm().offset({"InstanceKlass::_init_state"});
  const auto done = objects_.vm().constant({"InstanceKlass::fully_initialized"});
  return klass != 0 && state && done && objects_.memory().get<std::uint8_t>(klass + *state) == done;
}

bool ThreadContainers::are_in_use() {
  if (newest_class_ == 0 && !is_initialised(virtual_thread_)) return false;
  find_new_classes();
  return class_named(kContainers) != 0;
}

std::string_view ThreadContainers::unlisted() const {
  if (!tracks_all_) return "those that no executor started, because of -Djdk.trackAllThreads=false";
  return class_named(kFlock) != 0 ? "the subtasks of a StructuredTaskScope" : "";
}

std::optional<ConcurrentSet> ThreadContainers::registry() const {
  return ConcurrentSet::of(
      objects_, objects_.statics_of(class_named(kContainers)).object("CONTAINER_REGISTRY"));
}

std::optional<ConcurrentSet> ThreadContainers::threads_of(const JavaObject& reference) const {
  const JavaObject container = reference.object("referent");
  return ConcurrentSet::of(
      objects_,
      container.object(container.is("jdk/internal/vm/SharedThreadContainer") ? "virtualThreads"
                                                                             : "threads"));
}

std::optional<ConcurrentSet> ThreadContainers::locate(SetId id) const {
  if (!id)
    return ConcurrentSet::of(objects_,
                             objects_.statics_of(class_named(kTrackingRoot)).object("VTHREADS"));
  auto containers = registry();
  return containers ? threads_of(containers->find(*id)) : std::nullopt;
}

bool ThreadContainers::wait_out_pause() {
  if (now() > deadline_) return false;
  for (const Nanos deadline = now() + kSecond; objects_.catch_up() == JavaObjects::Heap::kPaused;) {
    if (!may_sleep_ || now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  return true;
}

// A thread's bin goes by its id, and threads with neighbouring ids do alike. An odd step that is
// the golden part of the table comes to each bin once, and spreads any number of them evenly.
std::optional<double> ThreadContainers::visit(
    const std::function<std::optional<ConcurrentSet>()>& locate, std::size_t quota,
    const EntryReader& read) {
  constexpr int kAttempts = 3;
  constexpr std::size_t kFewest = 16;
  constexpr std::uint32_t kLargeTable = 1 << 15;
  if (!wait_out_pause()) return std::nullopt;
  auto set = locate();
  if (!set)
    return objects_.catch_up() == JavaObjects::Heap::kAsBefore ? std::optional{1.0}
                                                               : std::nullopt;  // It has gone.
  const std::uint32_t bins = set->bins();
  const std::uint64_t size = set->size();
  // A table never shrinks, so it can be large and nearly empty. That is read in runs, and in part.
  const std::uint32_t run = bins >= kLargeTable && size < bins / 64 ? 256 : 1;
  const std::uint32_t step = static_cast<std::uint32_t>(bins * 0.618'034 / run) | 1,
                      start = random_();
  const std::uint32_t most_bins = may_sleep_ ? bins : std::min(bins, kLargeTable * 4);
  const auto read_bin = [&](std::uint32_t bin) {
    std::vector<std::function<void()>> results;
    const auto entries = set->read(bin);
    const bool is_readable = entries.has_value();
    for (std::size_t i = 0; is_readable && i < entries->size() && now() < deadline_; ++i)
      results.push_back(read((*entries)[i]));
    const bool holds =
        objects_.catch_up() == JavaObjects::Heap::kAsBefore && is_readable && now() < deadline_;
    return holds ? std::optional{std::move(results)} : std::nullopt;
  };
  std::size_t visited = 0, failures = 0;
  std::uint32_t bins_done = 0;
  for (; bins_done < most_bins && visited + failures < quota && set; ++bins_done) {
    const std::uint32_t bin =
        ((start + bins_done / run * step) * run + bins_done % run) & (bins - 1);
    for (int attempt = 1; set && !set->is_empty(bin); ++attempt) {
      if (const auto results = read_bin(bin)) {
        for (const auto& keep : *results) keep();
        visited += results->size();
        break;
      }
      set = wait_out_pause() ? locate() : std::nullopt;
      if (set && set->bins() != bins) set.reset();
      if (attempt < kAttempts) continue;
      ++failures;
      break;
    }
  }
  if (set && bins_done == most_bins && failures == 0 &&
      objects_.catch_up() == JavaObjects::Heap::kAsBefore)
    return bins == 0 ? 1 : bins / most_bins;
  if (visited < std::min({std::size_t{size}, quota, kFewest})) return std::nullopt;
  return visited == 0 ? 1 : std::max(static_cast<double>(size) / static_cast<double>(visited), 1.0);
}

// There may be an executor for each request. Those are sampled too, but for the large ones.
std::optional<std::vector<ThreadContainers::Chosen>> ThreadContainers::choose_sets(
    std::size_t quota) {
  constexpr std::size_t kLarge = 64, kMostLarge = 32, kUsualSets = 64, kFirstSets = 4096;
  std::vector<Chosen> chosen;
  if (!wait_out_pause() || !registry()) return std::nullopt;
  const bool tracks_all =
      objects_.statics_of(class_named(kContainers)).number<std::uint8_t>("TRACK_ALL_THREADS") != 0;
  const std::size_t sets = std::max(has_sampled_ ? kUsualSets : kFirstSets, quota / 4);
  const auto scale = visit([&] { return registry(); }, sets,
                           [&](const ConcurrentSet::Entry& entry) {
                             const auto threads = large_sets_.contains(entry.hash)
                                                      ? std::nullopt
                                                      : threads_of(entry.key);
                             return [&, hash = entry.hash, size = threads ? threads->size() : 0] {
                               if (size > 0) chosen.push_back({hash, size, 1});
                             };
                           });
  if (!scale) return std::nullopt;
  for (Chosen& each : chosen) each.stands_for = *scale;
  const auto root = locate(std::nullopt);
  if (tracks_all && !root) return std::nullopt;
  if (root && root->size() > 0) chosen.push_back({std::nullopt, root->size(), 1});
  std::vector<std::uint32_t> gone;
  for (const std::uint32_t hash : large_sets_) {
    if (const auto set = locate(hash)) {
      if (set->size() > 0) chosen.push_back({hash, set->size(), 1});
    } else {
      gone.push_back(hash);
    }
  }
  if (objects_.catch_up() != JavaObjects::Heap::kAsBefore) return std::nullopt;
  tracks_all_ = tracks_all;
  has_sampled_ = true;
  for (const std::uint32_t hash : gone) large_sets_.erase(hash);
  std::ranges::stable_sort(chosen, std::greater{}, &Chosen::size);
  // This once, a new one also stands for the ticks that missed it.
  for (const Chosen& each : chosen) {
    if (each.id && each.size >= kLarge && large_sets_.size() < kMostLarge)
      large_sets_.insert(*each.id);
  }
  return chosen;
}

bool ThreadContainers::sample(const Request& request, const Reader& read, const Scaler& scale) {
  constexpr std::size_t kSearchedSets = 4;
  may_sleep_ = request.may_sleep;
  deadline_ = now() + (may_sleep_ ? 60 * kSecond : kSecond / 2);
  const auto sets = choose_sets(request.quota);
  if (!sets) return false;
  double all = 0;
  searched_sets_.clear();
  for (const Chosen& set : *sets) {
    all += static_cast<double>(set.size);
    if (searched_sets_.size() < kSearchedSets) searched_sets_.push_back(set.id);
  }
  const bool visits_all = all <= static_cast<double>(request.quota);
  std::set<std::uint64_t> visited;
  for (const std::uint64_t id : visits_all ? std::span<const std::uint64_t>{} : request.wanted) {
    if (now() > deadline_) return false;
    const JavaObject thread = find(id);
    if (!thread) continue;
    const auto keep = read(thread);
    if (objects_.catch_up() != JavaObjects::Heap::kAsBefore) return false;
    if (visited.insert(id).second) keep();
  }
  scale(1);
  for (const Chosen& set : *sets) {
    const std::size_t quota =
        visits_all ? 2 * request.quota
                   : static_cast<std::size_t>(std::ceil(static_cast<double>(request.quota) *
                                                        static_cast<double>(set.size) / all));
    const auto stands_for =
        visit([&] { return locate(set.id); }, quota,
              [&](const ConcurrentSet::Entry& entry) {
                const bool is_counted =
                    !visited.empty() && visited.contains(entry.key.number<std::uint64_t>("tid"));
                return is_counted ? std::function<void()>{[] {}} : read(entry.key);
              });
    if (!stands_for) return false;
    scale(*stands_for * set.stands_for);
  }
  return true;
}

// A VirtualThread's hashCode() is its id.
JavaObject ThreadContainers::find(std::uint64_t id) {
  for (const SetId& each : searched_sets_) {
    auto set = locate(each);
    JavaObject thread =
        set ? set->find(ConcurrentSet::spread(static_cast<std::uint32_t>(id))) : JavaObject{};
    if (thread.is("java/lang/VirtualThread") && thread.number<std::uint64_t>("tid") == id)
      return thread;
  }
  return {};
}

}  // namespace jvmbpf
