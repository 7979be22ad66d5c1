#pragma once

#include "cli/query/snapshot.h"

namespace fedquota::cli {

// For each cluster of an entry: what its binding places there, what its Work ships, and what the member reports. Each
// is null where there is none, and `differs` says whether the member runs something other than what is placed.
Json CopiesJson(const quota::Entry& entry);

// "2 (requests.cpu=2)", from one of those three.
std::string DescribeCopy(const Json& figure);

// The Works that are refused at present in a namespace, or in all for "". Only fedquota's Events show them.
kube::Result<Json> ReadRefusedWorks(const kube::Client& client, const std::string& ns);

// "on m1 with OverridePolicy/big, asking for pods=10: exceeded quota: ...", from one of those.
std::string DescribeRefusedWork(const Json& refused);

// The copies that Karmada cannot delete from a cluster which is not Ready, and that still count. Whoever may not read
// Works and Clusters has them from the Events.
kube::Result<Json> ReadStrandedCopies(Snapshot& snapshot, const std::string& ns);

}  // namespace fedquota::cli
