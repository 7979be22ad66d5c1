#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/history/span.h"
#include "kube/client.h"

namespace fedquota::cli {

struct PrometheusOptions {
  std::string url;
  std::string token_file;
  std::string basic_auth_file;       // has USER:PASSWORD
  std::vector<std::string> headers;  // NAME: VALUE
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
  std::vector<std::string> matches;  // LABEL=VALUE, which every series must have
};

// Asks a Prometheus, or anything with its query API.
class Prometheus {
 public:
  struct Series {
    std::map<std::string, std::string> labels;
    std::vector<std::pair<Moment, double>> samples;  // never empty

    // Empty if it has no such label.
    std::string operator[](const std::string& label) const;
    double value() const { return samples.back().second; }
  };

  static Result<Prometheus> Connect(const PrometheusOptions& options);

  kube::Result<std::vector<Series>> Query(const std::string& expression, Moment time);
  // The selector of one of our metrics, with further matchers that are PromQL already.
  std::string Select(const std::string& metric, std::vector<std::string> matchers = {}) const;
  // Whether --match names this label.
  bool Matches(const std::string& label) const {
    return std::ranges::any_of(matchers_, [&](const std::string& matcher) { return matcher.starts_with(label + '='); });
  }
  // What the server has said of its answers, such as that they are partial.
  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  Prometheus(kube::Client client, std::vector<std::string> matchers)
      : client_(std::move(client)), matchers_(std::move(matchers)) {}

  kube::Client client_;
  std::vector<std::string> matchers_;
  std::set<std::string> warnings_;
};

// The matcher of a label that has one of these values, whatever characters are in them.
std::string OneOf(const std::string& label, const std::vector<std::string>& values);

}  // namespace fedquota::cli
