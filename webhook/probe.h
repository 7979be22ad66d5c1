#pragma once

namespace fedquota::webhook {

// A probe is a dry run of an Event with this label. Only the webhook of this name sees it, and every replica refuses
// it, so the answer tells whether the API server reaches fedquota. The label's value stands for the address that is
// tried.
inline constexpr const char* kProbeLabel = "fedquota.io/probe";
inline constexpr const char* kProbeWebhook = "probe.fedquota.io";

}  // namespace fedquota::webhook
