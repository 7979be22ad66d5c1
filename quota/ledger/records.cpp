#include "quota/ledger/records.h"

#include "quota/ledger/codec.h"

namespace fedquota::quota {
namespace {

bool Consistent(const Object& object) {
  switch (object.source.role()) {
    case Role::kWorkload:
      return object.As<Workload>() != nullptr;
    case Role::kBinding:
      return object.As<Binding>() != nullptr;
    case Role::kQuota:
      return object.As<QuotaSpec>() != nullptr;
    case Role::kWork:
      return object.As<Work>() != nullptr || object.As<MemberReport>() != nullptr;
    case Role::kPolicy:
      return false;
    case Role::kRuntime:
      return object.As<Runtime>() != nullptr;
    case Role::kScript:
      return object.As<Script>() != nullptr;
    case Role::kClaim:
    case Role::kClaimTemplate:
      return object.As<Claim>() != nullptr;
    case Role::kDeviceClass:
      return object.As<Hint>() != nullptr;
    case Role::kSlice:
      return object.As<Slice>() != nullptr;
    case Role::kBudget:
      return object.As<Budget>() != nullptr;
    case Role::kFlavor:
      return object.As<Flavor>() != nullptr;
    case Role::kNamespace:
      return object.As<Namespace>() != nullptr;
    case Role::kPriorityClass:
      return object.As<PriorityClass>() != nullptr;
    case Role::kMemberPod:
      return object.As<MemberPod>() != nullptr;
    case Role::kOverride:
      return object.As<Override>() != nullptr;
  }
  return false;
}

}  // namespace

bool Sound(const Object& object) { return Consistent(object); }
bool Sound(const Hold& hold) { return Consistent(hold.object); }
bool Sound(const Entry& entry) { return std::all_of(entry.stored.begin(), entry.stored.end(), Consistent); }

template std::string Encode(const Entry&);
template std::string Encode(const Hold&);
template std::string Encode(const Object&);
template std::string Encode(const Charge&);
template std::string Encode(const Line&);
template Result<Entry> Decode(std::string_view);
template Result<Hold> Decode(std::string_view);
template Result<Object> Decode(std::string_view);
template Result<Charge> Decode(std::string_view);

}  // namespace fedquota::quota
