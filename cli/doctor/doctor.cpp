#include <array>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/text.h"
#include "cli/doctor/examination.h"
#include "cli/terminal.h"
#include "kube/timestamps.h"
#include "server/registration/registrar.h"

namespace fedquota::cli {
namespace {

struct Look {
  const char* word;
  Color color;
};

// In the order of Health.
constexpr std::array kLooks = {Look{"ok", Color::kGreen}, Look{"skipped", Color::kNone},
                               Look{"warning", Color::kYellow}, Look{"failed", Color::kRed}};

// The chart leaves the registration empty, and the leader fills it in a few seconds after the pods are ready.
void AwaitNewInstallation(const kube::Client& client, Examination& exam) {
  constexpr std::chrono::seconds kNewFor{120};
  constexpr std::chrono::seconds kPatience{20};
  const auto filled_in = [&] {
    bool filled = true;
    const auto page = [&](const Json& items) {
      for (const Json& item : items) {
        const bool is_new = TextAt(item, {"metadata", "creationTimestamp"}) >=
                            kube::FormatTimestamp(std::chrono::system_clock::now() - kNewFor);
        if (!is_new || TextAt(item, {"metadata", "annotations", server::kAccountAnnotation}).empty()) continue;
        if (exam.settled_at == Instant()) exam.settled_at = std::chrono::steady_clock::now() + kPatience;
        filled &= ItemsAt(item, {"webhooks"}).size() > 1;
      }
    };
    client.List(server::ConfigurationPath(""), page).value_or("");
    return filled;
  };
  exam.Patiently(filled_in);
}

void Examine(Examination& exam) {
  if (!ExamineCrds(exam)) return;
  const std::string ns = exam.options.all_namespaces ? "" : exam.options.ns;
  Snapshot& snapshot = exam.snapshot;
  const Json registration = ExamineRegistration(exam, "");
  ExamineMembers(exam, registration);
  const kube::Result<> read = snapshot.ReadNamespace(ns);
  ExamineReach(exam, "", registration);
  if (!registration.is_null()) ExamineCertificates(exam, registration);
  ExamineRbac(exam, registration);
  ExamineHandovers(exam);
  if (!read) return exam.Skip("status", read.error());
  if (!registration.is_null()) ExamineCoverage(exam, registration);
  if (const quota::Source quotas = SourceOf(quota::Role::kQuota);
      snapshot.Find({quotas.group, quotas.kind}).value_or(quotas)) {
    ExamineStatusWriters(exam, registration, ns);
    ExamineStatus(exam, ns);
  }
  if (snapshot.connection().hub().empty()) ExamineWorks(exam, ns);
  ExaminePods(exam);
  if (ns.empty()) ExamineBudgets(exam);
  ExamineQueue(exam, registration);
}

}  // namespace

bool Examination::Patiently(const std::function<bool()>& holds) const {
  Progress progress;
  while (!holds()) {
    if (std::chrono::steady_clock::now() >= settled_at) return false;
    progress.Show("waiting for the new installation to come up");
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
  return true;
}

std::string FirstFew(std::vector<std::string> all) {
  constexpr size_t kShown = 5;
  if (const size_t count = all.size(); count > kShown + 1) {
    all.resize(kShown);
    all.push_back("and " + std::to_string(count - kShown) + " more");
  }
  return Join(all, "; ");
}

int RunDoctor(const DoctorOptions& options) {
  const std::string& account = options.service_account;
  if (const size_t slash = account.find('/');
      !account.empty() && (slash == 0 || slash == std::string::npos || slash + 1 == account.size())) {
    Fail("--service-account " + Quoted(account) + " must be NAMESPACE/NAME");
    return kBadUsage;
  }
  Snapshot snapshot;
  Examination exam{options, snapshot};
  if (const kube::Result<kube::Client> client = ConfigOf(options).and_then(kube::Client::Connect))
    AwaitNewInstallation(*client, exam);
  const kube::Result<> connected = snapshot.Connect(options).and_then([&] { return snapshot.ReadScripts(); });
  if (!connected) return Fail(connected.error().message);
  Examine(exam);

  Table table({"RESULT", "CHECK", "FINDING"});
  Json findings = Json::array();
  bool healthy = true;
  for (const Finding& finding : exam.findings) {
    const Look& look = kLooks.at(static_cast<size_t>(finding.health));
    healthy &= finding.health != Health::kFailed;
    findings.push_back(
        {{"check", finding.check}, {"result", look.word}, {"message", finding.message}, {"fix", finding.fix}});
    table.Add({look.word, finding.check, finding.message});
    table.Paint(0, look.color);
    if (!finding.fix.empty()) table.Add({"", "", "fix: " + finding.fix});
  }
  snapshot.WarnOfGaps();
  if (options.output == "table") {
    std::cout << table.Render();
  } else {
    PrintStructured({{"healthy", healthy}, {"findings", findings}, {"unread", snapshot.gaps()}}, options.output);
  }
  return healthy ? kSuccess : kNo;
}

}  // namespace fedquota::cli
