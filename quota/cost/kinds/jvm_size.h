#pragma once

#include <optional>

#include "quota/model/field.h"

namespace fedquota::quota {

inline constexpr Quantity kMebibyte = Quantity::Of(1 << 20);

// Flink and Spark count memory in whole MiB, and drop the rest.
inline Quantity WholeMebibytes(Quantity bytes) { return kMebibyte.Times(bytes.FloorDivide(kMebibyte)); }

// A memory size as Flink and Spark write it: "2048m" and "2 GB" are both 2 GiB. A number alone counts `bare_unit`.
// Kubernetes' binary forms, such as "2Gi", are taken too.
std::optional<Quantity> ReadJvmSize(const Field& field, Quantity bare_unit);

}  // namespace fedquota::quota
