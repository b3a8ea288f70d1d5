// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
// The unwind tables, which the recorder fills. abi.h describes them.
#pragma once

#include "bpf/common_maps.h"

SHARED_ARRAY(table_pages, struct table_page, TABLE_PAGES);
SHARED_ARRAY(rules, struct unwind_rule, MAX_RULES);
SHARED_ARRAY(mappings, struct code_mapping, MAX_MAPPINGS);
