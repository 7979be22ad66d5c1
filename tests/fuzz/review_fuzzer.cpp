// Each line is a review. What is admitted is also stored, so that later lines meet it in the ledger.

#include <nlohmann/json.hpp>
#include <sstream>

#include "quota/ledger/memory_storage.h"
#include "tests/fuzz/fuzz.h"
#include "webhook/review.h"

void fedquota::test::Fuzz(std::string_view input) {
  quota::MemoryStorage storage;
  quota::Ledger ledger(storage, {}, {});
  ledger.SetSynced("", true);
  std::istringstream lines{std::string(input)};
  for (std::string line; std::getline(lines, line);) {
    const auto review = webhook::ReadReview(line, "", ledger, std::chrono::steady_clock::now);
    if (!review) continue;
    const quota::Verdict verdict = webhook::Judge(*review, ledger, {});
    Check(Json::accept(webhook::WriteAnswer(*review, verdict)));
    if (const auto* write = std::get_if<quota::Write>(&review->change); write != nullptr && verdict.admitted()) {
      const quota::Event event{write->object};
      ledger.Observe(event.object.source, {&event, 1}, event.object.revision, {});
    }
  }
  ledger.TakeStatusUpdates();
  Check(ledger.Recount() == 0 && !ledger.Failure());
}
