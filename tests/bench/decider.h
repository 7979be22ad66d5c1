#pragma once

#include "quota/cost/reading.h"
#include "service/service.h"
#include "store/rocks_storage.h"
#include "tests/bench/load.h"
#include "tests/support/objects.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "webhook/review.h"

namespace fedquota::bench {

// A ledger on RocksDB, in this process.
class Decider {
 public:
  Decider() { service_.watches.SetSynced("", true); }

  void Store(quota::Role role, test::Json object, bool deleted = false) {
    object["metadata"]["resourceVersion"] = std::to_string(++revision_);
    const quota::WatchEvent event{quota::ReadObject(quota::SourceOf(role), object, {}, Clock::now).object, deleted};
    service_.watches.Observe(event.object.source, {&event, 1}, event.object.revision, Clock::now());
  }

  // From the text of a review to its verdict, with its hold stored.
  double Decide(const std::string& text) {
    const Clock::time_point start = Clock::now();
    const auto review = webhook::ReadReview(webhook::OpenReview(text, service_.admissions).value(), "",
                                            service_.admissions, Clock::now);
    const quota::Verdict verdict = webhook::Judge(review.value(), service_.admissions, start);
    const double seconds = SecondsSince(start);
    if (verdict.hold_id == 0) throw std::runtime_error("nothing was held: " + verdict.message);
    return seconds;
  }

  service::Dispatch& dispatch() { return service_.dispatch; }
  const service::Reports& reports() const { return service_.reports; }

 private:
  int64_t revision_ = 0;
  test::TempDir dir_;
  std::unique_ptr<quota::Storage> storage_ = store::OpenStorage(dir_.path()).value();
  service::Service service_{*storage_, {}, Clock::now()};
};

inline std::string Numbered(const char* prefix, int number) { return prefix + std::to_string(number); }

}  // namespace fedquota::bench
