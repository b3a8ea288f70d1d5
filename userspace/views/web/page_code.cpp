#include "userspace/views/web/page_code.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "userspace/query/code_owner.h"
#include "userspace/query/own_code.h"

namespace jvmbpf {
namespace {

struct FunctionFacts {
  std::string bare_name;
  bool is_own = false;
  bool is_of_platform = false;
};

// By the tree's number.
std::vector<FunctionFacts> facts_of_functions(const Selection& selection, const FrameTree& tree) {
  std::vector<FunctionFacts> facts;
  absl::flat_hash_map<std::string_view, std::size_t> numbers;
  for (const auto& [name, is_group] : tree.functions()) {
    if (!is_group) numbers.emplace(name, facts.size());
    facts.push_back({name});
  }
  const Profile& profile = selection.profile;
  const OwnCode own{profile, selection.view.mine};
  for (std::uint32_t id = 0; id < profile.frames.size(); ++id) {
    const Frame frame = profile.frames[FrameId{id}];
    const auto found = numbers.find(printable(display_name(frame, selection.view)));
    if (found == numbers.end()) continue;
    FunctionFacts& function = facts[found->second];
    function.bare_name = printable(frame.name);
    function.is_own |= own.contains(FrameId{id});
    function.is_of_platform |= owner_of(frame).kind == CodeOwner::kPlatform;
  }
  return facts;
}

// `shop.model` of `shop.model.Cart.total`.
std::string package_of_method(std::string_view name) {
  for (int part = 0; part < 2; ++part) {
    const std::size_t dot = name.rfind('.');
    name = name.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
  return std::string{name};
}

struct WantedFile {
  std::vector<std::uint32_t> sites;
  bool is_own = false;
};

std::vector<std::pair<SourceName, WantedFile>> wanted_files(
    const FrameTree& tree, const std::vector<FunctionFacts>& facts) {
  std::map<SourceName, WantedFile> files;
  for (std::uint32_t id = 0; id < tree.sites().size(); ++id) {
    const FrameTree::Site& site = tree.sites()[id];
    if (site.file == 0 || site.line == 0) continue;
    SourceName name{tree.places()[site.file]};
    if (is_java_frame(FrameKind{site.kind}))
      name.package = package_of_method(facts[site.function].bare_name);
    WantedFile& file = files[name];
    file.sites.push_back(id);
    file.is_own |= facts[site.function].is_own;
  }
  std::vector<std::pair<SourceName, WantedFile>> own_first(files.begin(), files.end());
  std::ranges::stable_partition(own_first, [](const auto& each) { return each.second.is_own; });
  return own_first;
}

// By line number. Null if the text is too short to be what ran.
nlohmann::json lines_near(const std::string& text, const FrameTree& tree, const WantedFile& file) {
  constexpr std::size_t kLinesAround = 5, kLongestLine = 240;
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  std::set<std::size_t> numbers;
  for (const std::uint32_t site : file.sites) {
    const std::size_t line = tree.sites()[site].line;
    if (line > lines.size()) continue;  // Kotlin numbers inlined code past the end.
    for (std::size_t near = line - std::min(line - 1, kLinesAround);
         near <= std::min(line + kLinesAround, lines.size()); ++near)
      numbers.insert(near);
  }
  nlohmann::json kept;
  for (const std::size_t number : numbers) {
    const std::string line = absl::StrReplaceAll(lines[number - 1], {{"\t", "    "}, {"\r", ""}});
    kept[std::to_string(number)] = truncate_utf8(printable(line), kLongestLine);
  }
  return kept;
}

// By site: 1 + its place in the header's `sources`, or 0.
std::vector<std::uint32_t> add_sources(const FrameTree& tree,
                                       const std::vector<FunctionFacts>& facts, SourceFiles& files,
                                       nlohmann::json& header) {
  constexpr std::size_t kMostLines = 100'000;
  std::vector<std::uint32_t> by_site(tree.sites().size());
  auto& sources = header["sources"] = nlohmann::json::array();
  if (!files.is_used()) return by_site;
  std::size_t line_count = 0;
  for (const auto& [name, wanted] : wanted_files(tree, facts)) {
    if (line_count > kMostLines) {
      header["notes"].push_back("--source: the page stops at " + counted(kMostLines, "line"));
      break;
    }
    const std::optional<SourceFile> file = files.find(name);
    nlohmann::json lines = file ? lines_near(file->text, tree, wanted) : nlohmann::json{};
    if (lines.is_null()) continue;
    line_count += lines.size();
    sources.push_back({{"path", printable(file->path)}, {"lines", std::move(lines)}});
    for (const std::uint32_t site : wanted.sites) by_site[site] = sources.size();
  }
  for (const std::string& note : files.notes()) header["notes"].push_back(printable(note));
  if (sources.empty())
    header["warnings"].push_back("--source has no file that these stacks have lines of");
  return by_site;
}

}  // namespace

void add_stand_in_sites(FrameTree& tree, nlohmann::json& header) {
  constexpr std::uint8_t kFolded = FrameTree::kCut + 1;  // Kind in tree.ts.
  header["standIns"] = {{"library", tree.add_site("[library frames]", kFolded)},
                        {"native", tree.add_site("[native frames]", kFolded)},
                        {"hidden", tree.add_site("[hidden]", raw(FrameKind::kLabel))}};
}

void encode_code(const Selection& selection, const FrameTree& tree, const PageNumbers& numbers,
                 SourceFiles& sources, nlohmann::json& header, std::string& columns) {
  const std::vector<FunctionFacts> facts = facts_of_functions(selection, tree);
  std::vector<const FunctionFacts*> ranked(facts.size());
  for (std::size_t id = 0; id < facts.size(); ++id) ranked[numbers.functions[id]] = &facts[id];
  const View& view = selection.view;
  Column own, platform, source;
  for (const FunctionFacts* function : ranked) {
    own.add(function->is_own ? 1 : 0);
    platform.add(function->is_of_platform ? 1 : 0);
    if (view.lines || view.signatures || view.annotate)
      header["bareNames"].push_back(function->bare_name);
  }
  for (const std::uint32_t each : add_sources(tree, facts, sources, header)) source.add(each);
  own.append_to(columns);
  platform.append_to(columns);
  source.append_to(columns);
}

}  // namespace jvmbpf
