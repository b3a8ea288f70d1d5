#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/units.h"
#include "userspace/views/format_table.h"

namespace jvmbpf {
namespace {

constexpr double kSvgWidth = 1200;
constexpr double kSvgMargin = 10;
constexpr double kSvgNarrowest = 0.1;
constexpr double kSvgLetterWidth = 6.7;  // Of a monospaced font at 11 pixels.
constexpr int kSvgRow = 17;
constexpr int kSvgHeading = 56;

struct SvgKind {
  std::string_view name;
  std::string_view color;
};

// By FrameKind, as in the HTML report.
constexpr std::array<SvgKind, kFrameKindCount> kSvgKinds{{{"Native", "#f3aaaf"},
                                                          {"Kernel", "#f9ac71"},
                                                          {"Interpreted", "#c4a9f4"},
                                                          {"C1", "#c3de8c"},
                                                          {"C2", "#92d9ac"},
                                                          {"Inlined", "#8cd6de"},
                                                          {"JVM", "#f0dd7a"},
                                                          {"Label", "#c5ccd8"},
                                                          {"Python", "#eba6e2"}}};

struct SvgBox {
  std::uint32_t node = 0;
  int depth = 0;
  double x = 0;
};

// XML can't hold control characters or the last two code points of the first plane, even escaped.
std::string xml_text(std::string_view text) {
  return absl::StrReplaceAll(
      printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\xEF\xBF\xBE", "_"}, {"\xEF\xBF\xBF", "_"}});
}

// No character is wider than its bytes are many.
std::string svg_label(std::string_view name, double width) {
  const auto room =
      static_cast<std::size_t>(std::clamp(width - 6, 0.0, kSvgWidth) / kSvgLetterWidth);
  if (name.size() <= room) return xml_text(name);
  return room < 3 ? "" : xml_text(truncate_utf8(name, room - 1)) + "…";
}

// Breadth first, so the last box is the deepest.
std::vector<SvgBox> lay_out_svg(const CallTree& tree, double scale) {
  const Children children{tree};
  std::vector<SvgBox> boxes{{.x = kSvgMargin}};
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const auto unsorted = children.of(boxes[i].node);
    std::vector<std::uint32_t> nodes(unsorted.begin(), unsorted.end());
    std::ranges::sort(nodes, {}, [&](std::uint32_t node) -> const std::string& {
      return tree.names[tree.nodes[node].name].text;
    });
    double x = boxes[i].x;
    for (const std::uint32_t node : nodes) {
      const double width = static_cast<double>(tree.nodes[node].total) * scale;
      if (width >= kSvgNarrowest) boxes.push_back({node, boxes[i].depth + 1, x});
      x += width;
    }
  }
  return boxes;
}

void write_svg_legend(Output& out) {
  double x = kSvgMargin;
  for (const auto& [name, color] : kSvgKinds) {
    out.print(R"(<rect x="{:.0f}" y="33" width="10" height="10" rx="2" fill="{}"/>)", x, color);
    out.print("<text x=\"{:.0f}\" y=\"42\">{}</text>\n", x + 14, name);
    x += 30 + kSvgLetterWidth * static_cast<double>(name.size());
  }
}

}  // namespace

Result<void> write_svg(const Selection& selection, Output& out) {
  const CallTree tree = build_call_tree(selection, selection.view.reverse);
  const auto total = static_cast<double>(std::max<std::uint64_t>(selection.total, 1));
  const double scale = (kSvgWidth - 2 * kSvgMargin) / total;
  const std::vector<SvgBox> boxes = lay_out_svg(tree, scale);
  const int rows = boxes.back().depth + 1;

  out.print(R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="monospace" font-size="11" fill="#151a23">
<style>g:hover rect {{ stroke: #151a23 }}</style>
<rect width="100%" height="100%" fill="#fff"/>
<text x="{2}" y="22" font-size="14" font-weight="bold">{3}: {4}</text>
)",
            kSvgWidth, kSvgHeading + (rows + 1) * kSvgRow, kSvgMargin,
            xml_text(selection.event().name),
            xml_text(format_value(selection.total, selection.unit)));
  write_svg_legend(out);
  for (const SvgBox& box : boxes) {
    const CallTree::Node& node = tree.nodes[box.node];
    const CallTree::Name& name = tree.names[node.name];
    const auto value = static_cast<double>(node.total);
    const double width = value * scale;
    const int y =
        kSvgHeading + (selection.view.reverse ? box.depth : rows - 1 - box.depth) * kSvgRow;
    out.print(R"(<g data-value="{}"><title>{} ({}, {})</title>)", node.total, xml_text(name.text),
              xml_text(format_value(node.total, selection.unit)),
              format_percent(node.total, tree.nodes[0].total));
    out.print(R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" fill="{}"/>)", box.x, y,
              width > 2 ? width - 0.7 : width, kSvgRow - 1, kSvgKinds.at(raw(name.kind)).color);
    if (const std::string label = svg_label(name.text, width); !label.empty()) {
      out.print(R"(<text x="{:.1f}" y="{}">{}</text>)", box.x + 3, y + 12, label);
    }
    out.write("</g>\n");
  }
  out.write("</svg>\n");
  return {};
}

}  // namespace jvmbpf
