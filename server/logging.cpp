#include "server/logging.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/text.h"
#include "kube/timestamps.h"

namespace fedquota::server {
namespace {

class LineFormatter final : public spdlog::formatter {
 public:
  explicit LineFormatter(bool json) : json_(json) {}

  void format(const spdlog::details::log_msg& record, spdlog::memory_buf_t& out) override {
    const std::string time = kube::FormatTimestamp(record.time, true);
    const std::string level = spdlog::level::to_string_view(record.level).data();
    const std::string message = Printable({record.payload.data(), record.payload.size()});
    out.append(json_ ? DumpJson({{"time", time}, {"level", level}, {"msg", message}})
                     : time + ' ' + level + ' ' + message);
    out.push_back('\n');
  }

  std::unique_ptr<formatter> clone() const override { return std::make_unique<LineFormatter>(json_); }

 private:
  bool json_;
};

}  // namespace

void ConfigureLogging(const std::string& format, const std::string& level) {
  auto logger = std::make_shared<spdlog::logger>("fedquota", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_formatter(std::make_unique<LineFormatter>(format == "json"));
  logger->set_level(spdlog::level::from_str(level));
  spdlog::set_default_logger(std::move(logger));
}

}  // namespace fedquota::server
