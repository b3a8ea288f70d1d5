#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "userspace/query/overview.h"

namespace jvmbpf {

// Each is whole lines, or empty if it has nothing to say. Shares are of what is not idle.
std::string own_code_table(const Overview& overview, std::size_t limit);
std::string idle_line(const Selection& selection, const Overview& overview);
std::string waits_table(const Overview& overview);
// `title` heads the names.
std::string groups_table(const Selection& selection, const std::string& title,
                         const std::vector<Group<std::string>>& groups, std::size_t limit);

// The keys `idle`, `own_package`, `own_code`, `waits`, `pools`, `entries` and `packages`.
nlohmann::ordered_json overview_json(const Selection& selection);

}  // namespace jvmbpf
