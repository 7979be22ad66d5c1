#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/history/part_length.h"
#include "cli/history/period.h"
#include "cli/history/prometheus.h"
#include "cli/history/scrapes.h"

namespace fedquota::cli {

struct Question {
  bool by_namespace = false;
  bool by_budget = false;
  bool by_cluster = false;
  std::string by_label;  // the key of the label to group by
  // Empty for all.
  std::vector<std::string> namespaces;
  std::vector<std::string> resources;
  bool reserved = false;  // the room that was held counts, in place of what pods used
  std::chrono::milliseconds least_step{0};
};

// Reads periods from Prometheus, which does the adding up. It takes the replicas' greatest figure once for each scrape
// interval, so they count once however many there are and whichever leads.
class History {
 public:
  History(Prometheus& prometheus, Question question) : prometheus_(prometheus), question_(std::move(question)) {}

  // A day at most. Each span must begin where the last has ended.
  kube::Result<Period> Read(const Span& span);

 private:
  class Part;
  // By namespace, resource and run: the counters of denials as they last stood.
  using Counts = std::map<std::tuple<std::string, std::string, std::string>, double>;

  // Calls `read` for parts of a span, which get shorter until Prometheus can answer.
  kube::Result<> InParts(const Span& span, const std::function<kube::Result<>(const Span&)>& read);
  // Fails if the monitoring stack has changed a label that the figures go by.
  kube::Result<> CheckLabels(const Span& span);
  kube::Result<Counts> ReadCounts(const Span& span);
  kube::Result<> ReadFirstCounts(const Span& span);
  // Also notes in `day` how many series were left out.
  kube::Result<> ReadScrapes(Period& day, Scrapes& scrapes);

  Prometheus& prometheus_;
  const Question question_;
  PartLength parts_;
  std::optional<Counts> counts_;
};

}  // namespace fedquota::cli
