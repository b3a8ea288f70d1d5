#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/child.h"
#include "tests/support/paths.h"

namespace jvmbpf::test {

// `report -f json`. `view` is as a shell reads it, which is how a finding gives it.
inline nlohmann::json json_report(const std::string& file, const std::string& view = "") {
  return nlohmann::json::parse(
      output_of({"sh", "-c", R"("$0" report "$1" -f json )" + view, jvmbpf_program(), file}));
}

// The weightiest finding of each rule, by the rule's name.
inline nlohmann::json findings_of(const std::string& file, const std::string& view = "") {
  const nlohmann::json report = json_report(file, view);
  auto by_rule = nlohmann::json::object();
  for (const auto& finding : report.at("findings")) {
    by_rule.emplace(finding.at("rule").get<std::string>(), finding);
  }
  return by_rule;
}

}  // namespace jvmbpf::test
