#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "userspace/formats/output.h"
#include "userspace/query/frame_tree.h"
#include "userspace/query/selection.h"

namespace jvmbpf {
namespace {

struct CallgrindCost {
  std::uint64_t value = 0;
  std::uint64_t samples = 0;

  void operator+=(const CallgrindCost& other) {
    value += other.value;
    samples += other.samples;
  }
};

struct CallgrindFunction {
  FrameTree::Site site;
  std::map<std::uint32_t, std::uint64_t> self;                             // By line.
  std::map<std::pair<std::uint32_t, std::uint32_t>, CallgrindCost> calls;  // By line and callee.
};

std::vector<CallgrindFunction> callgrind_functions(const FrameTree& tree,
                                                   const std::vector<CallgrindCost>& self) {
  std::vector<CallgrindCost> total = self;
  for (std::uint32_t node = tree.size() - 1; node > 0; --node)
    total[tree.parent(node)] += total[node];

  // callgrind_annotate knows a function by its file and name.
  Numbering<std::pair<std::uint32_t, std::uint32_t>> numbers;
  std::vector<CallgrindFunction> functions;
  std::vector<std::uint32_t> path;
  std::vector<std::uint32_t> times_on_path(tree.sites().size());
  const FrameTree::Preorder order = tree.preorder();
  for (std::uint32_t position = 0; position < tree.size(); ++position) {
    for (std::uint32_t i = 0; i < order.returns[position]; ++i, path.pop_back()) {
      --times_on_path[path.back()];
    }
    const std::uint32_t node = order.nodes[position];
    const FrameTree::Site& site = tree.sites()[tree.site_of(node)];
    const std::uint32_t function = numbers({site.file, site.function});
    if (function == functions.size()) functions.push_back({.site = site});
    if (self[node].value != 0) functions[function].self[site.line] += self[node].value;
    // Readers add up a function's incoming calls, so one that re-enters it must cost nothing.
    const bool reenters = times_on_path[function]++ != 0;
    if (node != 0) {
      const std::uint32_t line = tree.sites()[tree.site_of(tree.parent(node))].line;
      functions[path.back()].calls[{line, function}] +=
          {reenters ? 0 : total[node].value, total[node].samples};
    }
    path.push_back(function);
  }
  return functions;
}

// Spells a name out the first time, as `(N) name`, and as `(N)` after that.
class CallgrindNames {
 public:
  std::string operator()(std::string_view name) {
    const std::uint32_t known = numbers_.size();
    const std::uint32_t number = numbers_(name);
    if (number < known) return fmt::format("({})", number + 1);
    return fmt::format("({}) {}", number + 1,
                       name.find_first_not_of(' ') == std::string_view::npos ? "???" : name);
  }

 private:
  Numbering<std::string_view> numbers_;
};

std::string callgrind_event(std::string name) {
  std::erase_if(name, [](unsigned char c) { return !absl::ascii_isalnum(c); });
  return !name.empty() && absl::ascii_isalpha(name.front()) ? name : "event" + name;
}

}  // namespace

Result<void> write_callgrind(const Selection& selection, Output& out) {
  const Profile& profile = selection.profile;
  View naming = selection.view;
  naming.lines = false;  // They have a column of their own.
  FrameTree tree;
  SamplePlacer placer{profile, naming, tree};
  std::vector<CallgrindCost> self(1);
  for (const Sample* sample : selection.samples) {
    const std::uint32_t node = placer.place(*sample);
    self.resize(tree.size());
    self[node] += {selection.value(*sample), std::max<std::uint64_t>(sample->count, 1)};
  }

  const std::string event = selection.event().name;
  const std::string& command = profile.info.command_line;
  out.print("# callgrind format\nversion: 1\ncreator: jvmbpf\ncmd: {}\n",
            command.empty() ? "jvmbpf" : printable(truncate_utf8(command, 500)));
  out.print("desc: Unit: {}\n", printable(truncate_utf8(selection.unit, 100)));
  out.print("positions: line\nevents: {}\nsummary: {}\n", callgrind_event(event.substr(0, 100)),
            selection.total);

  CallgrindNames objects, files, names;
  const auto write_names = [&](std::string_view object_key, std::string_view file_key,
                               std::string_view name_key, const FrameTree::Site& site) {
    out.print("{}={}\n{}={}\n{}={}\n", object_key, objects(tree.places()[site.module]), file_key,
              files(tree.places()[site.file]), name_key,
              names(tree.functions()[site.function].first));
  };
  const std::vector<CallgrindFunction> functions = callgrind_functions(tree, self);
  for (const CallgrindFunction& function : functions) {
    out.write("\n");
    write_names("ob", "fl", "fn", function.site);
    for (const auto& [line, value] : function.self) out.print("{} {}\n", line, value);
    for (const auto& [call, cost] : function.calls) {
      write_names("cob", "cfi", "cfn", functions[call.second].site);
      out.print("calls={} 0\n{} {}\n", cost.samples, call.first, cost.value);
    }
  }
  return {};
}

}  // namespace jvmbpf
