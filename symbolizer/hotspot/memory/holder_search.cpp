// Old objects stay in place, so each is visited once, and its slots that lead to young ones are
// noted. The young are then walked from those slots, read afresh, and again if a collection comes
// between. The two take turns until no old object is new.

#include "symbolizer/hotspot/memory/holder_search.h"

#include <algorithm>
#include <deque>
#include <thread>

#include "base/clock.h"
#include "symbolizer/hotspot/class_tree.h"
#include "symbolizer/hotspot/memory/object_scanner.h"
#include "symbolizer/hotspot/memory/old_space.h"
#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

// A bit for each word of a heap, with memory only where one is set.
class HeapMarks {
 public:
  explicit HeapMarks(AddressRange heap) : heap_(heap), blocks_(heap.size() / kBlock + 1) {}

  // False if it had one.
  bool mark(std::uint64_t address) {
    const std::uint64_t offset = address - heap_.begin, bit = std::uint64_t{1} << offset / 8 % 64;
    std::vector<std::uint64_t>& block = blocks_[offset / kBlock];
    if (block.empty()) {
      block.resize(kBlock / 512);
      ++made_;
    }
    std::uint64_t& word = block[offset % kBlock / 512];
    return (std::exchange(word, word | bit) & bit) == 0;
  }
  [[nodiscard]] std::uint64_t bytes() const {
    return std::min(made_, blocks_.size()) * kBlock / 64;
  }
  void clear(AddressRange regions) {
    for (std::uint64_t at = regions.begin; at < std::min(regions.end, heap_.end); at += kBlock)
      blocks_[(at - heap_.begin) / kBlock] = std::vector<std::uint64_t>{};
  }

 private:
  static constexpr std::uint64_t kBlock = 1 << 20;  // G1's smallest region.
  AddressRange heap_;
  std::vector<std::vector<std::uint64_t>> blocks_;
  std::size_t made_ = 0;
};

// The addresses of the JVM's own pointers to the mirrors of classes, and to threads.
std::vector<std::uint64_t> root_slots(const JavaObjects& objects) {
  constexpr std::size_t kMostClasses = 1'000'000;
  const PageCache memory{objects.memory()};
  std::vector<std::uint64_t> slots{well_known_class(objects.vm(), memory, "Object")};
  for (std::size_t i = 0; i < slots.size(); ++i) {
    visit_subclasses(memory, objects.layout(), slots[i], [&](std::uint64_t klass) {
      slots.push_back(klass);
      return slots.size() < kMostClasses;
    });
    slots[i] = objects.mirror_slot(slots[i]);
    if (slots.size() >= kMostClasses) slots.resize(i + 1);
  }
  for (const std::uint64_t thread : objects.vm().java_threads(objects.memory())) {
    const std::uint64_t field = thread + objects.threads().thread_object;
    slots.push_back(objects.threads().object_is_in_handle != 0 ? pointer_at(memory, field) : field);
  }
  return slots;
}

class HeapWalk {
 public:
  HeapWalk(JavaObjects& objects, OldSpace old, std::span<const SoughtObject> sought, Nanos deadline,
           std::uint64_t most_bytes)
      : objects_(objects),
        old_(std::move(old)),
        sought_(sought),
        deadline_(deadline),
        most_bytes_(most_bytes) {}

  HolderSearch run() && {
    objects_.catch_up();
    look_again();
    while (!is_over()) {
      if (std::exchange(must_restart_, false)) restart();
      const bool saw_all_young = walk_young();
      for (const Edge& edge : std::exchange(reached_old_, {})) {
        if (old_.contains(address_of(edge)) && old_marks_.mark(address_of(edge)))
          frontier_.push_back(edge);
      }
      if (saw_all_young && frontier_.empty() && !must_restart_) break;
      walk_old();
    }
    return std::move(result_);
  }

 private:
  // A place in the heap, in 32-bit words, and then the node that leads there.
  using Edge = std::uint64_t;
  static constexpr int kNodeBits = 27;
  static constexpr std::size_t kStepsPerCheck = 2048;
  static constexpr std::uint32_t kIsRoot = 1U << 31;
  struct Node {
    std::uint32_t parent;
    std::uint32_t shape;  // Or with kIsRoot, an index in `roots_`.
  };
  struct Root {
    HolderPath::Root kind;
    std::uint64_t klass = 0;
    std::uint32_t offset = 0;
    std::string name{};
  };

  [[nodiscard]] Edge edge_to(std::uint64_t address, std::uint32_t node) const {
    return (address - old_.heap().begin) / 4 << kNodeBits | node;
  }
  [[nodiscard]] std::uint64_t address_of(Edge edge) const {
    return old_.heap().begin + 4 * (edge >> kNodeBits);
  }
  static std::uint32_t node_of(Edge edge) { return edge & ((1U << kNodeBits) - 1); }

  void restart() {
    old_marks_.clear(old_.heap());
    nodes_.assign(1, {0, kIsRoot});
    roots_.assign(1, {HolderPath::kClass});
    paths_.clear();
    frontier_.clear();
    crossings_.clear();
    root_slots_ = root_slots(objects_);
  }

  bool is_over() {
    std::uint64_t bytes = 8 * nodes_.size() + sizeof(Root) * roots_.size() + old_marks_.bytes();
    for (const auto* edges :
         {&level_, &frontier_, &crossings_, &young_, &unconfirmed_old_, &reached_old_})
      bytes += 8 * edges->capacity();
    if (bytes > most_bytes_ || nodes_.size() > (1U << kNodeBits) - (1U << 20))
      result_.shortfall = "the search ran out of memory";
    if (now() > deadline_) result_.shortfall = "the search ran out of time";
    return !result_.shortfall.empty() || result_.paths.size() == sought_.size();
  }

  // Whether no collection has begun since the last call.
  bool catch_up() {
    bool is_calm = true;
    for (auto heap = objects_.catch_up(); heap != JavaObjects::Heap::kAsBefore && now() < deadline_;
         heap = objects_.catch_up()) {
      is_calm = false;
      if (heap == JavaObjects::Heap::kPaused) {
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
      } else {
        look_again();
      }
    }
    return is_calm && now() < deadline_;
  }

  void look_again() {
    scanner_.forget_memory();
    const std::vector<AddressRange> emptied = old_.refresh();
    for (const AddressRange& range : emptied) old_marks_.clear(range);
    const auto has_moved = [&](Edge edge) { return !old_.contains(address_of(edge)); };
    if (!emptied.empty()) {
      must_restart_ |= emptied.front().size() == old_.heap().size() ||
                       std::ranges::any_of(frontier_, has_moved) ||
                       std::ranges::any_of(level_, has_moved) ||
                       std::ranges::any_of(crossings_, has_moved);
    }
    const PageCache handles{objects_.memory()};
    sought_at_.clear();
    for (std::size_t i = 0; i < sought_.size(); ++i) {
      const auto [handle, region] = sought_[i];
      sought_at_[handle != 0 ? scanner_.newest_copy(scanner_.object_of(pointer_at(handles, handle)))
                             : old_.start_of_region(region)] = i;
    }
  }

  // Keeps what was found since the last call, unless it may be wrong.
  bool confirm(bool is_young) {
    const bool is_calm = catch_up();
    for (const auto& [index, node] : std::exchange(unconfirmed_, {})) {
      if ((is_young ? is_calm : !must_restart_) && !result_.paths.contains(index))
        result_.paths[index] = path_to(node);
    }
    return (is_calm || !is_young) && !must_restart_ && !is_over();
  }

  std::uint32_t add_node(std::uint32_t parent, std::uint32_t shape) {
    nodes_.push_back({parent, shape});
    return static_cast<std::uint32_t>(nodes_.size() - 1);
  }
  std::uint32_t add_root(Root root) {
    roots_.push_back(std::move(root));
    return add_node(0, kIsRoot | static_cast<std::uint32_t>(roots_.size() - 1));
  }

  // One object can have any number of slots.
  bool may_go_on() {
    return result_.shortfall.empty() && (++slots_seen_ % (1U << 16) != 0 || !is_over());
  }

  // Gives `reach` each slot of the object, with the node that it belongs to.
  template <typename Reach>
  void visit(Edge edge, const Reach& reach) {
    const std::uint64_t object = scanner_.newest_copy(address_of(edge)),
                        step = objects_.reference_size();
    const auto index = scanner_.shape_at(object);
    if (!index) return;
    const ObjectScanner::Shape& shape = scanner_.shape(*index);
    const auto sought = sought_at_.find(object);
    if (!shape.has_references() && sought == sought_at_.end()) return;
    std::uint32_t node = add_node(node_of(edge), *index);
    if (sought != sought_at_.end()) unconfirmed_.emplace_back(sought->second, node);
    if (shape.kind == ObjectScanner::Shape::kArray) {
      const AddressRange slots = scanner_.elements_of(object);
      for (std::uint64_t slot = slots.begin;
           slots.end <= old_.heap().end && slot < slots.end && may_go_on(); slot += step)
        reach(slot, node);
    } else if (shape.kind == ObjectScanner::Shape::kThread) {
      node = add_root(
          {.kind = HolderPath::kThread, .name = objects_.at(object).object("name").text()});
    } else if (shape.kind == ObjectScanner::Shape::kMirror) {
      const auto [klass, count] = scanner_.statics_in(object);
      for (std::uint32_t i = 0, offset = shape.size; i < count && may_go_on();
           ++i, offset += step) {
        if (scanner_.follow(object + offset) != 0)
          reach(object + offset, add_root({HolderPath::kStaticField, klass, offset}));
      }
      node = add_root({HolderPath::kClass, klass});
    }
    for (const std::uint32_t offset : shape.offsets) {
      if (may_go_on()) reach(object + offset, node);
    }
  }

  void walk_old() {
    const auto reach = [&](std::uint64_t slot, std::uint32_t node) {
      const std::uint64_t object = scanner_.follow(slot);
      if (!old_.heap().contains(object) || !old_.heap().contains(slot)) return;
      if (!old_.contains(object)) {
        crossings_.push_back(edge_to(slot, node));
      } else if (old_marks_.mark(object)) {
        frontier_.push_back(edge_to(object, node));
      }
    };
    for (std::size_t steps = 0; !frontier_.empty() && !must_restart_;) {
      level_.swap(frontier_);
      frontier_.clear();
      std::ranges::sort(level_, std::greater{});
      for (; !level_.empty(); level_.pop_back()) {
        if (++steps % kStepsPerCheck == 0 && !confirm(false)) return level_.clear();
        visit(level_.back(), reach);
      }
    }
    confirm(false);
  }

  // False if it was cut short.
  bool walk_young() {
    catch_up();
    scanner_.forget_memory();
    HeapMarks marks{old_.heap()};
    young_.clear();
    unconfirmed_old_.clear();
    const auto reach_object = [&](std::uint64_t object, std::uint32_t node) {
      if (old_.heap().contains(object) && marks.mark(object))
        (old_.contains(object) ? unconfirmed_old_ : young_).push_back(edge_to(object, node));
    };
    const auto reach = [&](std::uint64_t slot, std::uint32_t node) {
      reach_object(scanner_.follow(slot), node);
    };
    const auto goes_on = [&] {
      if (!confirm(true)) return false;
      reached_old_.insert(reached_old_.end(), unconfirmed_old_.begin(), unconfirmed_old_.end());
      unconfirmed_old_.clear();
      return true;
    };
    const PageCache handles{objects_.memory()};
    for (const std::uint64_t slot : root_slots_)
      reach_object(scanner_.object_of(pointer_at(handles, slot)), 0);
    std::ranges::sort(crossings_);
    for (const Edge crossing : crossings_) reach(address_of(crossing), node_of(crossing));
    for (std::size_t steps = 0; !young_.empty();) {
      std::ranges::sort(young_);
      for (const Edge edge : std::exchange(young_, {})) {
        if (steps++ % kStepsPerCheck == 0 && !goes_on()) return false;
        visit(edge, reach);
      }
    }
    return goes_on();
  }

  [[nodiscard]] HolderPath path_to(std::uint32_t node) {
    constexpr std::size_t kMostClasses = 16;
    // A chain can have millions of nodes, so some answers are kept.
    std::vector<std::uint32_t> chain;
    for (; (nodes_[node].shape & kIsRoot) == 0 && !paths_.contains(node);
         node = nodes_[node].parent)
      chain.push_back(node);
    HolderPath path =
        paths_.contains(node) ? paths_[node] : describe(roots_[nodes_[node].shape & ~kIsRoot]);
    paths_.try_emplace(node, path);
    for (; !chain.empty(); chain.pop_back()) {
      const std::string& name = scanner_.shape(nodes_[chain.back()].shape).type->name;
      if (chain.size() == 1 ||
          (path.classes.size() < kMostClasses && std::ranges::count(path.classes, name) == 0))
        path.classes.push_back(name);
      if (chain.size() % 1024 == 0) paths_.try_emplace(chain.back(), path);
    }
    return path;
  }

  [[nodiscard]] HolderPath describe(const Root& root) const {
    const auto type = objects_.class_at(root.klass);
    return {root.kind, type ? type->name : "",
            root.kind == HolderPath::kStaticField
                ? static_field_at(objects_.vm(), objects_.memory(), objects_.layout(), root.klass,
                                  root.offset)
                : root.name};
  }

  JavaObjects& objects_;
  OldSpace old_;
  std::span<const SoughtObject> sought_;
  Nanos deadline_;
  std::uint64_t most_bytes_;
  ObjectScanner scanner_{objects_};
  HeapMarks old_marks_{old_.heap()};
  std::vector<std::uint64_t> root_slots_;
  std::deque<Node> nodes_;
  std::vector<Root> roots_;
  std::vector<Edge> level_, frontier_;  // Old objects that are marked, and not yet visited.
  std::vector<Edge> crossings_;         // Slots of old objects that led to young ones.
  std::vector<Edge> young_, unconfirmed_old_, reached_old_;  // Of a walk of the young.
  absl::flat_hash_map<std::uint64_t, std::size_t> sought_at_;
  std::vector<std::pair<std::size_t, std::uint32_t>> unconfirmed_;
  absl::flat_hash_map<std::uint32_t, HolderPath> paths_;
  HolderSearch result_;
  std::uint64_t slots_seen_ = 0;
  bool must_restart_ = true;
};

}  // namespace

bool needs_pause_for_holders(const VmStructs& vm, const Memory& memory) {
  return vm.is_on(memory, "UseZGC") || vm.is_on(memory, "UseShenandoahGC");
}

HolderSearch find_holders(JavaObjects& objects, std::span<const SoughtObject> sought,
                          Nanos deadline, std::uint64_t most_bytes) {
  constexpr std::uint64_t kLargestHeap = std::uint64_t{512} << 30;  // That an Edge can address.
  auto old = needs_pause_for_holders(objects.vm(), objects.memory())
                 ? OldSpace::of_paused(objects.vm(), objects.memory())
                 : OldSpace::of(objects.vm(), objects.memory());
  if (!old) return {.shortfall = "its collector's heap is of an unknown kind"};
  if (old->heap().size() > kLargestHeap)
    return {.shortfall = "its heap is over 512 GB, or 32 GB under ZGC"};
  return HeapWalk{objects, *std::move(old), sought, deadline, most_bytes}.run();
}

}  // namespace jvmbpf
