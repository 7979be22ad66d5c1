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

void ExaminePods(Examination& exam) {
  Snapshot& snapshot = exam.snapshot;
  const quota::PodMode mode = snapshot.ledger().ledger().pod_modes().Strongest();
  if (mode == quota::PodMode::kOff) return;
  if (snapshot.clients().size() == 1) {
    return exam.findings.push_back({Health::kWarning, "pods", "pods are asked for, but no member is known",
                                    "give serve and doctor --discover-members, or the same --member flags"});
  }
  std::vector<std::string> unreviewed;
  for (const auto& [cluster, client] : snapshot.clients()) {
    if (!cluster.empty() && mode != quota::PodMode::kCount && !exam.review_pods.contains(cluster))
      unreviewed.push_back(cluster);
  }
  if (unreviewed.empty()) {
    return exam.findings.push_back(
        {Health::kOk, "pods",
         mode == quota::PodMode::kCount ? "the members' pods are counted" : "every member has its pods reviewed"});
  }
  exam.findings.push_back(
      {Health::kFailed, "pods", "member-pods is enforce, but no pod is refused on " + FirstFew(unreviewed),
       "set the chart's webhook.memberUrl, or apply the output of `fedquota webhook-config --member NAME --pods`"});
}

}  // namespace fedquota::cli
