#include "quota/model/member_pod.h"

#include "quota/model/size_caps.h"

namespace fedquota::quota {

OwnerReference ReadOwnerReference(const Field& metadata) {
  OwnerReference read;
  for (const Field& owner : metadata["ownerReferences"].Items()) {
    if (!read.uid.empty() && !owner["controller"].Flag()) continue;
    read = {BoundedName(owner["apiVersion"]), BoundedName(owner["kind"]), BoundedName(owner["name"]),
            BoundedName(owner["uid"])};
  }
  return read;
}

}  // namespace fedquota::quota
