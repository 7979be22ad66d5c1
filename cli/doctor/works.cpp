// Whether the members are told to run what the bindings place.

#include "cli/query/works.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/doctor/examination.h"

namespace fedquota::cli {
namespace {

// In each namespace with a quota, the copies that are not as they were placed.
std::vector<std::string> Disagreements(Snapshot& snapshot) {
  std::set<std::string> limited;
  for (const quota::QuotaUsage& usage : snapshot.ledger().Usage()) limited.insert(usage.ns);
  std::vector<std::string> found;
  for (const auto& [ns, keys] : snapshot.consumers()) {
    if (!limited.contains(ns)) continue;
    for (const quota::EntryKey& key : keys) {
      for (const Json& copy : CopiesJson(snapshot.ledger().EntryOf(key))) {
        if (copy["differs"] != true) continue;
        found.push_back(fmt::format("{}/{} on {} is placed as {}, shipped as {} and reported as {}", ns, key.name,
                                    TextAt(copy, {"cluster"}), DescribeCopy(copy["placed"]),
                                    DescribeCopy(copy["shipped"]), DescribeCopy(copy["reported"])));
      }
    }
  }
  return found;
}

}  // namespace

void ExamineWorks(Examination& exam, const std::string& ns) {
  if (!exam.snapshot.has_works()) return exam.Skip("works", {"you may not list Works", kube::kForbidden});
  const kube::Result<Json> refused = ReadRefusedWorks(exam.snapshot.client(), ns);
  if (!refused) return exam.Skip("works", refused.error());

  std::vector<std::string> stuck;
  for (const Json& one : *refused) {
    stuck.push_back(fmt::format("{}/{} is refused {}", TextAt(one, {"namespace"}), TextAt(one, {"binding"}),
                                DescribeRefusedWork(one)));
  }
  if (!stuck.empty()) {
    exam.findings.push_back(
        {Health::kWarning, "works", FirstFew(stuck), "change or delete the override, or make room for it"});
  }
  const std::vector<std::string> disagreements = Disagreements(exam.snapshot);
  if (!disagreements.empty()) {
    exam.findings.push_back(
        {Health::kWarning, "works", FirstFew(disagreements),
         "the greatest is charged; if that is not intended, `fedquota explain` names the override or the state"});
  }
  if (stuck.empty() && disagreements.empty()) {
    exam.findings.push_back({Health::kOk, "works", "what Karmada ships is what it has placed"});
  }
}

}  // namespace fedquota::cli
