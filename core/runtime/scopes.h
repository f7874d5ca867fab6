/// Guards that set aside a host's per-thread modes where ds2p cannot work under them, and then put them back.
#pragma once

#include <c10/core/InferenceMode.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {

/// Thresholds decide supports, which half precision would blur, so autocast stops at an encoder.
struct NoAutocast {
  c10::impl::ExcludeDispatchKeyGuard guard{c10::autocast_dispatch_keyset};
};

/// What a learner runs under. It may need gradients, even where its host is only inferring.
struct TrainingScope {
  SerialScope serial;
  c10::InferenceMode no_inference{false};
  NoAutocast no_autocast;
};

}  // namespace ds2p::internal
