#pragma once

// What a page knows of its functions: whose they are, and their source. code.ts reads it.

#include "userspace/query/selection.h"
#include "userspace/views/web/page.h"
#include "userspace/views/web/source_files.h"

namespace jvmbpf {

// Those that the page puts in the place of frames which it folds or hides.
void add_stand_in_sites(FrameTree& tree, nlohmann::json& header);

// Of the source it takes only the lines near those in the tree: a page gets passed around.
void encode_code(const Selection& selection, const FrameTree& tree, const PageNumbers& numbers,
                 SourceFiles& sources, nlohmann::json& header, std::string& columns);

}  // namespace jvmbpf
