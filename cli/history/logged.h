#pragma once

#include "cli/history/history.h"
#include "cli/query/query.h"
#include "quota/model/timesheet.h"

namespace fedquota::cli {

// Reads periods by Budget from the HourLogs, which need no Prometheus.
class LoggedHours {
 public:
  static kube::Result<LoggedHours> Load(const QueryOptions& options, Question question);

  // A day at most.
  Period Read(const Span& span) const;
  // Whether the span begins or ends within the hours of one log, which are then divided by time.
  bool Divides(const Span& span) const;
  // By Budget and resource, as the Budgets' status has them now.
  const std::map<LimitKey, double>& hours_left() const { return hours_left_; }

 private:
  bool Asked(const std::string& resource) const;

  Question question_;
  quota::Timesheet timesheet_;
  std::map<LimitKey, double> hours_left_;
};

}  // namespace fedquota::cli
