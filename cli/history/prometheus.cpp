#include "cli/history/prometheus.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "base/text.h"
#include "kube/files.h"
#include "kube/url.h"

namespace fedquota::cli {
namespace {

// Longer than the 2 minutes after which Prometheus gives up by default.
constexpr std::chrono::seconds kQueryTime{150};

bool IsWordCharacter(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

// A series has one `value`, or several `values`. Each is a time in seconds and a number as text.
Prometheus::Series ReadSeries(const Json& item) {
  Prometheus::Series series;
  for (const auto& label : At(item, {"metric"}).items()) series.labels[label.key()] = TextAt(label.value(), {});
  const auto add = [&](const Json& sample) {
    if (!sample.is_array() || sample.size() != 2 || !sample[0].is_number()) return;
    const double value = std::strtod(TextAt(sample[1], {}).c_str(), nullptr);
    const std::chrono::milliseconds time(std::llround(std::clamp(sample[0].get<double>(), 0.0, 1e12) * 1e3));
    if (std::isfinite(value)) series.samples.emplace_back(time, value);
  };
  add(At(item, {"value"}));
  for (const Json& sample : ItemsAt(item, {"values"})) add(sample);
  return series;
}

Result<> AddHeaders(const PrometheusOptions& options, kube::Config& config) {
  for (const std::string& header : options.headers) {
    const size_t end = header.find_first_of(":=");
    const std::string name(Trimmed(header.substr(0, end)));
    const auto in_name = [](unsigned char c) { return IsWordCharacter(c) || c == '-'; };
    // The text may be a secret, so it is not repeated.
    if (end == std::string::npos || name.empty() || !std::ranges::all_of(name, in_name) || Printable(header) != header)
      return Failure("--header takes NAME: VALUE, such as 'X-Scope-OrgID: research'");
    config.headers.emplace_back(name, Trimmed(header.substr(end + 1)));
  }
  if (options.basic_auth_file.empty()) return {};
  if (!options.token_file.empty()) return Failure("--basic-auth-file and --token-file exclude each other");
  const kube::Result<std::string> text = kube::ReadFile(options.basic_auth_file);
  if (!text) return Failure(text.error().message);
  const std::string_view credentials = Trimmed(WithoutByteOrderMark(*text));
  if (credentials.find(':') == std::string::npos || credentials.find('\n') != std::string::npos)
    return Failure(options.basic_auth_file + " must have one line, USER:PASSWORD");
  config.headers.emplace_back("Authorization", "Basic " + ToBase64(credentials));
  return {};
}

}  // namespace

std::string Prometheus::Series::operator[](const std::string& label) const {
  const auto found = labels.find(label);
  return found == labels.end() ? "" : found->second;
}

Result<Prometheus> Prometheus::Connect(const PrometheusOptions& options) {
  const kube::Result<kube::Url> url = kube::ParseUrl(options.url);
  if (!url || (url->scheme != "http" && url->scheme != "https"))
    return Failure("--prometheus needs a URL such as http://localhost:9090");
  if (!url->user.empty()) return Failure("--prometheus takes no user and password; use --basic-auth-file");
  std::vector<std::string> matchers;
  for (const std::string& match : options.matches) {
    const std::string label = match.substr(0, match.find('='));
    if (label.empty() || label == match || !std::ranges::all_of(label, IsWordCharacter))
      return Failure("--match " + Quoted(match) + " is not LABEL=VALUE");
    matchers.push_back(OneOf(label, {match.substr(label.size() + 1)}));
  }
  kube::Config config;
  config.server = options.url.substr(0, options.url.find_last_not_of('/') + 1);
  config.token.file = options.token_file;
  config.ca.file = options.ca_file;
  config.certificate.file = options.cert_file;
  config.key.file = options.key_file;
  if (const Result<> added = AddHeaders(options, config); !added) return Failure(added.error());
  const kube::Result<kube::Client> client = kube::Client::Connect(config);
  if (!client) return Failure(client.error().message);
  return Prometheus(client->Within(kQueryTime), std::move(matchers));
}

kube::Result<std::vector<Prometheus::Series>> Prometheus::Query(const std::string& expression, Moment time) {
  const int64_t millis = time.time_since_epoch().count();
  kube::Request request{"GET", fmt::format("/api/v1/query?time={}.{:03}&query={}", millis / 1000, millis % 1000,
                                           kube::Escape(expression))};
  request.timeout = kQueryTime;
  const kube::Result<std::string> body = client_.Send(std::move(request));
  if (!body) return kube::Failure("Prometheus: " + body.error().message, body.error().code);
  const Json answer = Json::parse(*body, nullptr, false);
  if (At(answer, {"status"}) != "success")
    return kube::Failure("what --prometheus names does not answer as Prometheus does");
  for (const Json& warning : ItemsAt(answer, {"warnings"})) warnings_.insert(TextAt(warning, {}));
  std::vector<Series> all;
  for (const Json& item : ItemsAt(answer, {"data", "result"})) {
    if (Series series = ReadSeries(item); !series.samples.empty()) all.push_back(std::move(series));
  }
  return all;
}

std::string Prometheus::Select(const std::string& metric, std::vector<std::string> matchers) const {
  matchers.insert(matchers.end(), matchers_.begin(), matchers_.end());
  return fmt::format("fedquota_{}{{{}}}", metric, Join(matchers, ","));
}

std::string OneOf(const std::string& label, const std::vector<std::string>& values) {
  std::string pattern;
  for (const std::string& value : values) {
    if (&value != values.data()) pattern += '|';
    for (const char c : value) {
      if (std::ispunct(static_cast<unsigned char>(c)) != 0) pattern += '\\';
      pattern += c;
    }
  }
  // A JSON string is a PromQL string.
  std::string matcher = label + (values.size() == 1 ? "=" : "=~");
  AppendJson(values.size() == 1 ? values.front() : pattern, matcher);
  return matcher;
}

}  // namespace fedquota::cli
