#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "quota/ledger/ledger.h"

namespace fedquota::webhook {

// An object that is about to go.
struct Removal {
  quota::Object object;
};

// An AdmissionReview's request, in the ledger's terms.
struct Review {
  std::string api_version;
  std::string uid;
  // Empty when the write has no bearing on any quota.
  std::variant<std::monostate, quota::Write, quota::Scaling, Removal> change;
  std::vector<std::string> warnings;

  // Null if there is no change.
  const quota::Object* object() const;
  bool dry_run() const;
};

// `cluster` is the member that sent it, or empty. An error means that the body is no AdmissionReview.
Result<Review> ReadReview(std::string_view body, const std::string& cluster, const quota::Ledger& ledger,
                          const Clock& clock);

quota::Verdict Judge(const Review& review, quota::Ledger& ledger, Instant now);

// The AdmissionReview that answers it.
std::string WriteAnswer(const Review& review, const quota::Verdict& verdict);

}  // namespace fedquota::webhook
