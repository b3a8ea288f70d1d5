#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "userspace/views/diff_text.h"
#include "userspace/views/web/page.h"

namespace jvmbpf {
namespace {

nlohmann::json page_side(const Diff::Side& side) {
  return {{"label", printable(side.label)},
          {"seconds", to_seconds(side.duration)},
          {"samples", side.samples},
          {"rate", side.rate_per_value}};
}

nlohmann::json page_causes(const Diff& diff) {
  const auto text_of = [&](std::uint32_t name) {
    return name == 0 ? "" : printable(diff.names[name].text);
  };
  auto causes = nlohmann::json::array();
  for (const Diff::Cause& cause : diff.causes) {
    if (!cause.change.rate_significant) continue;
    causes.push_back({{"name", text_of(cause.name)},
                      {"callee", text_of(cause.callee)},
                      {"caller", text_of(cause.caller)},
                      {"before", cause.change.value.before},
                      {"after", cause.change.value.after}});
  }
  return causes;
}

// The columns of a Change in diff_page.ts.
struct ChangeColumns {
  void add(const Diff::Change& change) {
    before.add(change.value.before);
    after.add(change.value.after);
    rate_significant.add(change.rate_significant ? 1 : 0);
    share_significant.add(change.share_significant ? 1 : 0);
  }
  void append_to(std::string& bytes) const {
    for (const Column* column : {&before, &after, &rate_significant, &share_significant}) {
      column->append_to(bytes);
    }
  }
  Column before, after, rate_significant, share_significant;
};

}  // namespace

Result<void> write_html_diff(const Diff& diff, Output& out) {
  FrameTree tree;
  std::vector<std::uint32_t> sites;
  sites.reserve(diff.names.size());
  for (const CallTree::Name& name : diff.names) {
    sites.push_back(tree.add_site(name.text, name.is_frame ? raw(name.kind) : FrameTree::kGroup));
  }
  std::vector<std::uint32_t> nodes(diff.compared.size());
  for (std::size_t i = 1; i < nodes.size(); ++i) {
    nodes[i] = tree.child(nodes[diff.compared[i].parent], sites[diff.compared[i].name]);
  }

  const OverallText overall = overall_text(diff);
  nlohmann::json header{{"page", "diff"},
                        {"basis", printable(basis_text(diff))},
                        {"reverse", diff.reverse},
                        {"unit", diff.rate_unit},
                        {"before", page_side(diff.before)},
                        {"after", page_side(diff.after)},
                        {"figure", overall.figure},
                        {"remark", overall.remark},
                        {"significant", diff.overall.rate_significant},
                        {"causes", page_causes(diff)},
                        {"changes", diff_notes(diff)}};
  std::string columns;
  const PageNumbers numbers = encode_tree(tree, header, columns);

  Column node, before, after;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Diff::Pair& self = diff.compared[i].self;
    if (self.before == 0 && self.after == 0) continue;
    node.add(numbers.nodes[nodes[i]]);
    before.add(self.before);
    after.add(self.after);
  }
  Column function;
  ChangeColumns self, total;
  for (const Diff::Function& each : diff.functions) {
    function.add(numbers.functions[tree.sites()[sites[each.name]].function]);
    self.add(each.self);
    total.add(each.total);
  }
  for (const Column* column : {&node, &before, &after, &function}) column->append_to(columns);
  self.append_to(columns);
  total.append_to(columns);
  return write_page(header, columns, out);
}

}  // namespace jvmbpf
