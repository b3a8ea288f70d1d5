#pragma once

#include "userspace/profile/profile.h"
#include "userspace/query/trim.h"

namespace jvmbpf {

// Gives each sample that was added since `mark` the labels of the Java API's spans that it lies in,
// and the route and trace of the request that it was for, where that is certain. The recorder
// can't: it learns of a span only at its end.
void label_from_spans(const ProfileMark& mark, Profile& profile);

}  // namespace jvmbpf
