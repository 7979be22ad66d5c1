// Each line is a review. What is admitted is also stored, so that later lines meet it in the ledger.

#include <nlohmann/json.hpp>
#include <sstream>

#include "quota/storage/memory_storage.h"
#include "service/service.h"
#include "tests/fuzz/fuzz.h"
#include "webhook/review.h"

void fedquota::test::Fuzz(std::string_view input) {
  quota::MemoryStorage storage;
  service::Service service(storage, {}, {});
  service.watches.SetSynced("", true);
  std::istringstream lines{std::string(input)};
  for (std::string line; std::getline(lines, line);) {
    const auto review = webhook::OpenReview(line, service.admissions).and_then([&](webhook::Envelope envelope) {
      return webhook::ReadReview(std::move(envelope), "", service.admissions, std::chrono::steady_clock::now);
    });
    if (!review) continue;
    const quota::Verdict verdict = webhook::Judge(*review, service.admissions, {});
    Check(Json::accept(webhook::WriteAnswer(*review, verdict)));
    if (const auto* write = std::get_if<quota::Write>(&review->change); write != nullptr && verdict.admitted()) {
      const quota::WatchEvent event{write->object};
      service.watches.Observe(event.object.source, {&event, 1}, event.object.revision, {});
    }
  }
  for (const quota::LimitId& id : service.reports.QuotasIn({quota::kEverything})) service.reports.StatusUpdateOf(id);
  Check(!service.upkeep.BrokenInvariant() && !service.upkeep.StoreFailure());
}
