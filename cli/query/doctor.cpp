#include <array>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/query/examination.h"
#include "cli/terminal.h"
#include "server/registrar.h"

namespace fedquota::cli {
namespace {

struct Look {
  const char* word;
  Color color;
};

// In the order of Health.
constexpr std::array kLooks = {Look{"ok", Color::kGreen}, Look{"skipped", Color::kNone},
                               Look{"warning", Color::kYellow}, Look{"failed", Color::kRed}};

void Examine(Examination& exam) {
  if (!ExamineCrds(exam)) return;
  const std::string ns = exam.options.all_namespaces ? "" : exam.options.ns;
  Snapshot& snapshot = exam.snapshot;
  const Json registration = ExamineRegistration(exam, "");
  ExamineMembers(exam);
  const kube::Result<> read = snapshot.ReadNamespace(ns);
  ExamineReach(exam, "", registration);
  if (!registration.is_null()) ExamineCertificates(exam, registration);
  ExamineRbac(exam, registration);
  ExamineHandovers(exam);
  if (!read) return exam.Skip("status", read.error());
  if (!registration.is_null()) ExamineCoverage(exam, registration);
  ExamineStatusWriters(exam, registration, ns);
  ExamineStatus(exam, ns);
  ExamineWorks(exam, ns);
  ExaminePods(exam);
  if (ns.empty()) ExamineBudgets(exam);
  ExamineQueue(exam, registration);
}

}  // namespace

bool Examination::RunsWith(const std::string& flag) const {
  return (TextAt(configuration, {"metadata", "annotations", server::kFlagsAnnotation}) + ' ').find(flag + ' ') !=
         std::string::npos;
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
  const kube::Result<> connected = snapshot.Connect(options).and_then([&] { return snapshot.ReadScripts(); });
  if (!connected) return Fail(connected.error().message);
  Examination exam{options, snapshot};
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
