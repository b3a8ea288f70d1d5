#include "userspace/query/frame_tree.h"

#include "base/text.h"
#include "userspace/query/frame_name.h"

namespace jvmbpf {

FrameTree::FrameTree() {
  places_("");
  child(0, add_site("all", kGroup));
}

std::uint32_t FrameTree::add_site(std::string_view name, std::uint8_t kind, const Frame& origin) {
  sites_.push_back({.function = functions_({printable(name), kind == kGroup}),
                    .kind = kind,
                    .line = origin.line,
                    .file = places_(printable(origin.file)),
                    .module = places_(printable(origin.module)),
                    .may_hide_inlined = (origin.flags & kFrameMayHideInlined) != 0});
  return static_cast<std::uint32_t>(sites_.size() - 1);
}

FrameTree::Preorder FrameTree::preorder() const {
  std::vector<std::uint32_t> extent(size(), 1);
  for (std::uint32_t node = size() - 1; node > 0; --node) extent[parent(node)] += extent[node];

  const std::vector<std::uint32_t> zeros(size());
  Preorder order{zeros, zeros, zeros};
  std::vector<std::uint32_t> next_free(size(), 1);
  for (std::uint32_t node = 1; node < size(); ++node) {
    const std::uint32_t position = next_free[parent(node)];
    const std::uint32_t end = position + extent[node];
    next_free[parent(node)] = end;
    next_free[node] = position + 1;
    order.position[node] = position;
    order.nodes[position] = node;
    if (end < size()) ++order.returns[end];
  }
  return order;
}

SamplePlacer::SamplePlacer(const Profile& profile, View view, FrameTree& tree)
    : profile_(profile),
      view_(std::move(view)),
      tree_(tree),
      placer_(profile, view_.by),
      frame_sites_(profile.frames.size()) {}

std::uint32_t SamplePlacer::group_child(std::uint32_t parent, const std::string& label) {
  return tree_.child(parent, label_site(label, FrameTree::kGroup));
}

std::uint32_t SamplePlacer::cut_child(std::uint32_t parent, const std::string& label) {
  return tree_.child(parent, label_site(label, FrameTree::kCut));
}

std::uint32_t SamplePlacer::label_site(const std::string& name, std::uint8_t kind) {
  std::uint32_t& site = label_sites_[std::pair{name, kind}];
  if (site == 0) site = tree_.add_site(name, kind);
  return site;
}

std::uint32_t SamplePlacer::frame_child(std::uint32_t parent, FrameId id) {
  std::uint32_t& site = frame_sites_[raw(id)];
  if (site == 0) {
    const Frame frame = profile_.frames[id];
    site = tree_.add_site(display_name(frame, view_), raw(frame.kind), frame);
  }
  return tree_.child(parent, site);
}

}  // namespace jvmbpf
