#include <algorithm>

#include "cli/query/examination.h"

namespace fedquota::cli {

void ExamineMembers(Examination& exam) {
  Snapshot& snapshot = exam.snapshot;
  if (exam.RunsWith("--discover-members") && !exam.options.discover_members) {
    const kube::Result<> discovered = snapshot.DiscoverMembers();
    if (!discovered) exam.Skip("members", discovered.error());
    exam.options.discover_members = discovered.has_value();
  }
  for (const std::string& gap : snapshot.gaps()) {
    if (gap.starts_with("member "))
      exam.findings.push_back(
          {Health::kWarning, "members", gap,
           "if it has devices, check its Cluster and its Secret, or give a kubeconfig for it with --member"});
  }
  std::vector<std::string> unguarded;
  for (const auto& item : snapshot.clients()) {
    const std::string& cluster = item.first;
    if (cluster.empty()) continue;
    const bool given = std::ranges::any_of(exam.options.members,
                                           [&](const std::string& flag) { return flag.starts_with(cluster + '='); });
    if (given || exam.RunsWith("--register-member-url=") || exam.RunsWith("--register-member-url=" + cluster)) {
      ExamineReach(exam, cluster, ExamineRegistration(exam, cluster));
    } else {
      unguarded.push_back(cluster);
    }
  }
  if (unguarded.empty()) return;
  exam.findings.push_back({Health::kWarning, "members",
                           "claims are counted, but none is refused, on " + FirstFew(unguarded),
                           "set the chart's webhook.memberUrl, or --register-member-url"});
}

}  // namespace fedquota::cli
