#pragma once

#include <prometheus/metric_family.h>

#include <deque>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

namespace fedquota::metrics {

using Labels = std::vector<prometheus::ClientMetric::Label>;
using MetricFamily = prometheus::MetricFamily;

class Families {
 public:
  MetricFamily& Gauge(const std::string& name, const std::string& help) {
    return families_.emplace_back(MetricFamily{"fedquota_" + name, help, prometheus::MetricType::Gauge, {}});
  }
  MetricFamily& Counter(const std::string& name, const std::string& help) {
    return families_.emplace_back(MetricFamily{"fedquota_" + name, help, prometheus::MetricType::Counter, {}});
  }
  std::vector<MetricFamily> Take() {
    return {std::move_iterator(families_.begin()), std::move_iterator(families_.end())};
  }

 private:
  std::deque<MetricFamily> families_;  // references to these stay valid as it grows
};

template <typename Number>
void Add(MetricFamily& family, Labels labels, const Number& value) {
  prometheus::ClientMetric& metric = family.metric.emplace_back();
  metric.label = std::move(labels);
  metric.counter.value = metric.gauge.value = static_cast<double>(value);
}

inline Labels With(Labels labels, std::string name, std::string value) {
  labels.push_back({std::move(name), std::move(value)});
  return labels;
}

}  // namespace fedquota::metrics
