#include "cli/simulate/simulate.h"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/manifests.h"
#include "cli/simulate/findings.h"
#include "cli/simulate/rehearsal.h"
#include "cli/terminal.h"
#include "kube/files.h"
#include "quota/limits/edits.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {

namespace {

struct Given {
  std::vector<quota::Object> objects;
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

// As the webhook would judge them, had they all been applied before the first job.
void Review(const std::vector<const Manifest*>& manifests, Given& given) {
  quota::Limits limits(std::make_shared<quota::Feed>());
  for (const quota::Object& object : given.objects) limits.Observe(object, {{object}, true});
  for (size_t i = 0; i < manifests.size(); ++i) {
    const quota::Edit edit = ReviewEdit(limits, given.objects[i], nullptr, true);
    if (edit.problem) given.errors.push_back(manifests[i]->Describe(*edit.problem));
    for (const std::string& warning : edit.warnings) given.warnings.push_back(manifests[i]->Name() + ": " + warning);
  }
}

Given ReadLimits(const std::vector<std::string>& inputs) {
  const Manifests manifests = LoadManifests(inputs);
  Given given{{}, manifests.errors, manifests.warnings};
  std::vector<const Manifest*> read;
  std::set<std::string> names;
  for (const Manifest& manifest : manifests.objects) {
    if (manifest.source.group != "fedquota.io" || !Has(manifest.source.role(), quota::kSetsLimits)) continue;
    quota::Reading reading = ReadObject(manifest.source, *manifest.json, {}, [] { return Instant(); });
    if (reading.object.name.empty()) reading.problems.push_back({"metadata.name", "is missing"});
    if (!names.insert(manifest.Name()).second)
      reading.problems.push_back({"metadata.name", "is that of another " + manifest.source.kind});
    for (const quota::Problem& problem : reading.problems) given.errors.push_back(manifest.Describe(problem));
    if (const auto* budget = reading.object.As<quota::Budget>();
        budget != nullptr && !budget->spec.namespace_limit.empty())
      reading.findings.warnings.emplace_back("its namespaceLimit is left out, since jobs name no namespace");
    // Here every Budget that has jobs gets a selector.
    std::erase_if(reading.findings.warnings,
                  [](const std::string& warning) { return warning.find("namespaceSelector") != std::string::npos; });
    for (const std::string& warning : reading.findings.warnings)
      given.warnings.push_back(manifest.Name() + ": " + warning);
    reading.object.uid = manifest.Name();
    given.objects.push_back(std::move(reading.object));
    read.push_back(&manifest);
  }
  if (given.errors.empty()) Review(read, given);
  return given;
}

// A misspelt column would otherwise only make the waits short.
void WarnOfKeys(const std::vector<PastJob>& jobs, Given& given) {
  std::set<std::string> asked;
  for (const PastJob& job : jobs) {
    for (const auto& [key, amount] : job.request) asked.insert(key);
  }
  std::set<std::string> limited;
  std::set<std::string> flavors;
  for (const quota::Object& object : given.objects) {
    if (const auto* flavor = object.As<quota::Flavor>()) {
      const std::string key = *flavors.insert(quota::FlavorKey(object.name)).first;
      if (asked.contains(key) || asked.contains(flavor->resource)) limited.insert({key, flavor->resource});
    }
    const auto* budget = object.As<quota::Budget>();
    if (budget == nullptr) continue;
    for (const auto& list : {budget->spec.nominal, budget->spec.hours.value_or(quota::HoursSpec()).limit}) {
      for (const quota::KeyLimit& limit : list) limited.insert(limit.resource);
    }
  }
  for (const std::string& key : asked) {
    if (quota::IsFlavorKey(key) && !flavors.contains(key))
      given.errors.push_back(fmt::format("jobs ask for {}, but --budgets has no such Flavor", key));
    if (!limited.contains(key)) given.warnings.push_back(fmt::format("jobs ask for {}, which no Budget limits", key));
  }
  if (asked.empty())
    given.warnings.emplace_back("no job asks for any resource; a column needs a name such as nvidia.com/gpu or cpu");
}

}  // namespace

int RunSimulate(const SimulateOptions& options) {
  const Result<Duration> patience = ParseDuration(options.patience);
  if (!patience) {
    Fail("--queue-patience " + patience.error());
    return kBadUsage;
  }
  Given given = ReadLimits(options.budgets);
  std::set<std::string> budgets;
  for (const quota::Object& object : given.objects) {
    if (object.As<quota::Budget>() != nullptr) budgets.insert(object.name);
  }
  if (given.errors.empty() && budgets.empty()) given.errors.push_back(Join(options.budgets, ", ") + " has no Budget");
  std::ranges::for_each(given.errors, Fail);
  if (!given.errors.empty()) return kFailure;

  const kube::Result<std::string> csv =
      options.jobs == "-" ? kube::ReadAll(std::cin, "standard input") : kube::ReadFile(options.jobs);
  if (!csv) return Fail(csv.error().message);
  Result<PastJobs> past = ReadJobs(*csv, budgets);
  if (!past) return Fail(options.jobs + ": " + past.error());
  for (PastJob& job : past->jobs) job.preemptible |= options.preemptible;
  for (const std::string& warning : past->warnings) given.warnings.push_back(options.jobs + ": " + warning);
  WarnOfKeys(past->jobs, given);
  if (!given.errors.empty()) return Fail(given.errors.front());

  const Outcomes outcomes = Rehearse(given.objects, past->jobs, *patience);
  Json report = FindingsJson(outcomes, past->dated);
  if (report["refused"] > 0)
    given.warnings.push_back(
        fmt::format("{} jobs were refused, since they could never fit or their Budget lacks whenFull: Queue; the waits "
                    "are of the others",
                    report["refused"].dump()));
  if (report["neverStarted"] > 0)
    given.warnings.push_back(
        fmt::format("{} jobs never got their room; the waits are of the others", report["neverStarted"].dump()));
  std::ranges::for_each(given.warnings, Warn);
  report["warnings"] = given.warnings;
  if (options.output == "table") {
    PrintFindings(report);
  } else if (options.output == "html") {
    std::cout << FindingsPage(report, outcomes, past->dated);
  } else {
    PrintStructured(report, options.output);
  }
  return kSuccess;
}

}  // namespace fedquota::cli
