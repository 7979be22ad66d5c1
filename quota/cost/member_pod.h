#pragma once

#include <optional>

#include "quota/model/member_pod.h"
#include "quota/model/source.h"

namespace fedquota::quota {

// What is on a member is priced as it would be on the control plane. A pod that has ended is nothing.
std::optional<MemberPod> ReadMemberPod(const Source& source, const Field& pod);
std::optional<MemberPod> ReadMemberVolume(const Source& source, const Field& claim);

// A pod that has succeeded or failed, at the cost that it ran with. Nothing if it shows no time on a node.
std::optional<MemberPod> ReadEndedPod(const Source& source, const Field& pod);

}  // namespace fedquota::quota
