#pragma once

// From stacks to the line that the user can change.

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>

#include "userspace/query/own_code.h"

namespace jvmbpf {

using StackWeights = absl::flat_hash_map<StackId, double>;

struct CallSite {
  std::string_view method;  // Empty if none is known.
  std::string text;         // "shop.Cart.total:12".
  std::string_view callee;  // What it calls at that line, if that is a Java method.
  double share = 0;         // The method's, of all the stacks.

  // " 80% of that was under shop.Cart.total:12, which calls java.lang.String.format." Or nothing.
  [[nodiscard]] std::string sentence(std::string_view of_what = "that") const;
};

// A Java method of the user or of a library.
bool is_written_outside_jdk(const Frame& frame);

// Who made most of the calls that are the leaves of these stacks: a frame of the user's own, or
// failing that a library's.
CallSite heaviest_caller(const Profile& profile, const OwnCode& own, const StackWeights& calls);

// "shop.Cart.total:12", with the line that `method` is most often at, if the stacks have lines.
std::string with_usual_line(const Profile& profile, std::string_view method,
                            const StackWeights& stacks);

}  // namespace jvmbpf
