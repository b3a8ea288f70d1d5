#pragma once

// What a report leads with: the user's code, its waits, and the pools, entries and packages.

#include <string>
#include <vector>

#include "userspace/query/group.h"
#include "userspace/query/named_waits.h"
#include "userspace/query/own_methods.h"

namespace jvmbpf {

// Each list has the largest first, and leaves out threads that wait for work.
struct Overview {
  // It borrows the selection.
  explicit Overview(const Selection& selection);
  Overview(const Overview&) = delete;  // `own` points into `recorded`.

  [[nodiscard]] std::vector<OwnMethod> methods() const { return own_methods(busy, own); }
  [[nodiscard]] std::vector<NamedWait> waits() const { return name_waits(recorded, own); }
  [[nodiscard]] std::vector<Group<std::string>> pools() const;
  [[nodiscard]] std::vector<Group<std::string>> entries() const;
  // By the innermost Java frame that is not the JDK's, which works for its callers.
  [[nodiscard]] std::vector<Group<std::string>> packages() const;

  Selection busy;
  Selection recorded;  // The same samples, before `--hide` and its like changed their stacks.
  std::uint64_t idle;
  OwnCode own;
};

}  // namespace jvmbpf
