#include "userspace/views/web/page.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "base/embedded.h"
#include "userspace/formats/gzip.h"

EMBEDDED_FILE(viewer_script)
EMBEDDED_FILE(viewer_style)

namespace jvmbpf {

void Column::add(std::uint64_t value) {
  if (size_++ == 0) first_ = value;
  if (varints_.empty()) {
    if (value == first_) return;
    for (std::uint64_t i = 1; i < size_; ++i) protozero::add_varint_to_buffer(&varints_, first_);
  }
  protozero::add_varint_to_buffer(&varints_, value);
}

void Column::append_to(std::string& bytes) const {
  const bool are_all_the_same = varints_.empty();
  protozero::add_varint_to_buffer(&bytes, size_);
  protozero::add_varint_to_buffer(&bytes, are_all_the_same ? 1 : 0);
  if (are_all_the_same) protozero::add_varint_to_buffer(&bytes, first_);
  bytes += varints_;
}

PageNumbers encode_tree(const FrameTree& tree, nlohmann::json& header, std::string& columns) {
  const auto& functions = tree.functions();
  std::vector<std::uint32_t> by_name(functions.size());
  std::iota(by_name.begin(), by_name.end(), 0);
  std::ranges::sort(by_name, [&](auto a, auto b) { return functions[a] < functions[b]; });
  std::vector<std::uint32_t> ranks(functions.size());
  auto& names = header["functions"];
  for (const std::uint32_t function : by_name) {
    ranks[function] = names.size();
    names.push_back(functions[function].first);
  }
  header["places"] = tree.places();

  Column function, kind, line, file, module, hides, returns, site;
  for (const FrameTree::Site& each : tree.sites()) {
    function.add(ranks[each.function]);
    kind.add(each.kind);
    line.add(each.line);
    file.add(each.file);
    module.add(each.module);
    hides.add(each.may_hide_inlined ? 1 : 0);
  }
  FrameTree::Preorder order = tree.preorder();
  for (const std::uint32_t count : order.returns) returns.add(count);
  for (const std::uint32_t node : order.nodes) site.add(tree.site_of(node));
  for (const Column* column : {&function, &kind, &line, &file, &module, &hides, &returns, &site}) {
    column->append_to(columns);
  }
  return {std::move(order.position), std::move(ranks)};
}

Result<void> write_page(const nlohmann::json& header, std::string columns, Output& out) {
  const auto lenient = nlohmann::json::error_handler_t::replace;
  TRY_VALUE(data, gzip(columns.insert(0, header.dump(-1, ' ', false, lenient) + '\n')));
  // The profile's text is in the page only as base64, so none of it can be taken for markup.
  out.print(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>jvmbpf</title>
<link rel="icon" href="data:,">
<style>{}</style>
<body>
<p class="empty">Opening the report. It needs JavaScript, and a file that is whole.</p>
<script type="application/gzip;base64" id="data">)",
            viewer_style());
  out.write(absl::Base64Escape(data));
  out.print("</script>\n<script>{}</script>\n</html>\n", viewer_script());
  return {};
}

}  // namespace jvmbpf
