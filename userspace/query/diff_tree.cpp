#include "userspace/query/diff_tree.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "userspace/query/frame_name.h"
#include "userspace/query/own_code.h"
#include "userspace/query/stable_name.h"
#include "userspace/query/thread_role.h"

namespace jvmbpf {
namespace {

// In a virtual machine that takes twenty times as long if the host has yet to supply the page.
bool clears_page(const Frame& frame) {
  return frame.kind == FrameKind::kKernel &&
         (frame.name.starts_with("clear_page") || frame.name == "post_alloc_hook" ||
          frame.name == "kernel_init_pages" || frame.name == "prep_new_page");
}

// What the JVM does when it sees fit differs more between runs than the program's work does: what
// it compiles, when it collects, and for how long code runs before it is optimised.
class SampleWeigher {
 public:
  explicit SampleWeigher(const Selection& selection)
      : selection_(selection),
        is_time_(selection.event().quantity == Quantity::kCpuTime ||
                 selection.event().quantity == Quantity::kWallTime),
        roles_(selection.profile.threads.size()),
        collecting_(collecting_stacks(selection.profile)),
        is_warming_up_(compiles_much()) {}

  Amount weigh(const Sample& sample) {
    constexpr double kAnyAmount = 2;
    constexpr double kCompiling = 0.75;
    constexpr double kCollectingOrWarming = 0.4;
    const auto value = static_cast<double>(selection_.value(sample));
    Amount amount{selection_.value(sample), value * value / std::max(sample.count, 1U)};
    // Folded fractions were scaled to whole numbers, which makes them no surer.
    if (selection_.profile.is_folded())
      amount.squares *= static_cast<double>(std::max<std::uint64_t>(selection_.event().period, 1));
    if (!is_time_ || sample.state != ThreadState::kRunning) return amount;
    const Profile& profile = selection_.profile;
    const ThreadRole role = role_of(sample);
    const Frame leaf = sample.stack == kEmptyStack
                           ? Frame{}
                           : profile.frames[profile.stacks[raw(sample.stack)].frame];
    // Code stays interpreted for as long as the compiler is busy with other code, or has no CPU.
    if (clears_page(leaf) || (is_warming_up_ && leaf.kind == FrameKind::kInterpreted)) {
      amount.unsteady = kAnyAmount * value;
    } else if (role == ThreadRole::kCompiler) {
      amount.unsteady = kCompiling * value;
    } else if (role == ThreadRole::kGc || collecting_[raw(sample.stack)] != 0 ||
               leaf.kind == FrameKind::kInterpreted || leaf.kind == FrameKind::kC1) {
      amount.unsteady = kCollectingOrWarming * value;
    }
    if ((leaf.flags & kFrameImprecise) != 0) amount.imprecise = value;
    return amount;
  }

 private:
  ThreadRole role_of(const Sample& sample) {
    std::optional<ThreadRole>& role = roles_[raw(sample.thread)];
    if (!role) role = thread_role(selection_.profile, sample.thread);
    return *role;
  }

  bool compiles_much() {
    if (!is_time_) return false;
    const Selection running = selection_.unfiltered().where(
        [](const Sample& sample) { return sample.state == ThreadState::kRunning; });
    const auto compiles = [&](const Sample& each) {
      return role_of(each) == ThreadRole::kCompiler;
    };
    return running.where(compiles).total > running.total / 10;
  }

  const Selection& selection_;
  bool is_time_;
  std::vector<std::optional<ThreadRole>> roles_;
  std::vector<std::uint8_t> collecting_;
  bool is_warming_up_;
};

}  // namespace

Amount& Amount::operator+=(const Amount& more) {
  value += more.value;
  squares += more.squares;
  unsteady += more.unsteady;
  imprecise += more.imprecise;
  return *this;
}

Amount& Amount::operator-=(const Amount& part) {
  value -= std::min(value, part.value);
  squares = std::max(squares - part.squares, 0.0);
  unsteady = std::max(unsteady - part.unsteady, 0.0);
  imprecise = std::max(imprecise - part.imprecise, 0.0);
  return *this;
}

Amounts& Amounts::operator+=(const Amounts& more) {
  before += more.before;
  after += more.after;
  return *this;
}

Amounts Amounts::without(const Amounts& part) const {
  Amounts rest = *this;
  rest.before -= part.before;
  rest.after -= part.after;
  return rest;
}

std::uint32_t PairedTree::child(std::uint32_t parent, std::uint32_t name) {
  const auto [entry, added] = children_.try_emplace({parent, name}, nodes.size());
  if (added) nodes.push_back({parent, name, {}});
  return entry->second;
}

std::vector<Amounts> PairedTree::totals() const {
  std::vector<Amounts> totals(nodes.size());
  for (std::size_t i = nodes.size(); i-- > 0;) {
    totals[i] += nodes[i].self;
    if (i > 0) totals[nodes[i].parent] += totals[i];
  }
  return totals;
}

std::vector<bool> PairedTree::outermost(std::size_t names) const {
  std::vector<std::uint32_t> first_child(nodes.size()), next_sibling(nodes.size());
  for (std::uint32_t i = 1; i < nodes.size(); ++i) {
    next_sibling[i] = std::exchange(first_child[nodes[i].parent], i);
  }
  std::vector<bool> is_outermost(nodes.size());
  std::vector<std::uint32_t> times_on_path(names);
  for (std::uint32_t node = first_child[0]; node != 0;) {
    is_outermost[node] = times_on_path[nodes[node].name]++ == 0;
    std::uint32_t next = first_child[node];
    for (; next == 0 && node != 0; node = nodes[node].parent) {
      --times_on_path[nodes[node].name];
      next = next_sibling[node];
    }
    node = next;
  }
  return is_outermost;
}

std::vector<std::uint32_t> PairedTree::owners(const std::vector<bool>& is_own) const {
  std::vector<std::uint32_t> owners(nodes.size());
  for (std::size_t i = 1; i < nodes.size(); ++i) {
    owners[i] = is_own[nodes[i].name] ? nodes[i].name : owners[nodes[i].parent];
  }
  return owners;
}

std::vector<Diff::Node> PairedTree::values() const {
  std::vector<Diff::Node> values;
  values.reserve(nodes.size());
  for (const auto& [parent, name, self] : nodes) {
    values.push_back({parent, name, {self.before.value, self.after.value}});
  }
  return values;
}

TreePairer::TreePairer(std::vector<CallTree::Name>& names) : names_(names) {
  names_.push_back({.text = "all"});
}

PairedTree TreePairer::pair(const Selection& before, const Selection& after, bool reverse) {
  PairedTree paired;
  add(before, reverse, &Amounts::before, paired);
  add(after, reverse, &Amounts::after, paired);
  return paired;
}

void TreePairer::add(const Selection& selection, bool reverse, Amount Amounts::*side,
                     PairedTree& paired) {
  CallTree tree = build_call_tree(selection, reverse);
  std::vector<std::uint32_t> numbers(tree.names.size());
  for (std::size_t i = 1; i < numbers.size(); ++i) {
    CallTree::Name& name = tree.names[i];
    name.text = stable_name(std::move(name.text));
    const auto [entry, added] = numbers_.try_emplace(name.text, names_.size());
    if (added) names_.push_back(name);
    if (name.is_frame) names_[entry->second] = name;
    numbers[i] = entry->second;
  }
  std::vector<std::uint32_t> places(tree.nodes.size());
  for (std::size_t i = 1; i < places.size(); ++i) {
    places[i] = paired.child(places[tree.nodes[i].parent], numbers[tree.nodes[i].name]);
  }
  SampleWeigher weigher{selection};
  for (std::size_t i = 0; i < selection.samples.size(); ++i) {
    paired.nodes[places[tree.sample_nodes[i]]].self.*side += weigher.weigh(*selection.samples[i]);
  }
}

std::vector<bool> TreePairer::own_names(const Selection& before, const Selection& after) const {
  absl::flat_hash_set<std::string> texts;
  for (const Selection* side : {&before, &after}) {
    const FrameTable& frames = side->profile.frames;
    const OwnCode own{side->profile, side->view.mine, &side->samples};
    for (std::uint32_t id = 0; id < frames.size(); ++id) {
      if (own.contains(FrameId{id})) texts.insert(display_name(frames[FrameId{id}], side->view));
    }
  }
  std::vector<bool> is_own(names_.size());
  for (const std::string& text : texts) {
    const auto number = numbers_.find(stable_name(text));
    if (number != numbers_.end()) is_own[number->second] = true;
  }
  return is_own;
}

}  // namespace jvmbpf
