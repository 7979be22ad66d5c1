#pragma once

#include "controller/publish/reconciler.h"

namespace fedquota::controller {

// Writes the status of the quotas whose usage has changed.
class QuotaStatusWriter {
 public:
  explicit QuotaStatusWriter(Publishing& publishing);
  void Step(const std::stop_token& stop);

 private:
  Publishing& publishing_;
  service::Reports::Cursor changed_;
  Reconciler<quota::LimitId> quotas_;
};

Json ListJson(const quota::ResourceList& list);
Json StatusJson(const quota::QuotaStatus& status);
// Writes all of a status, so that keys which the spec has dropped go too. The write cannot conflict. If the object has
// gone, or this replica no longer decides, it calls `again` instead of failing.
ApiWrite StatusWrite(const service::Service& service, quota::Object object, Json status, std::function<void()> again);

}  // namespace fedquota::controller
