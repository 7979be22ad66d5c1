#include "cli/crds.h"

namespace fedquota::cli {

std::string_view Crds() {
  return
#include "crds.inc"
      ;
}

}  // namespace fedquota::cli
