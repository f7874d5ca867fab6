/// Python's pickles as plain data. A call that one asks for is written down, and never made.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace ds2p::internal {

struct Pickled {
  enum class Kind : uint8_t {
    kOther,
    kInteger,
    kText,
    kGlobal,    ///< `text` is "module.name".
    kSequence,  ///< A tuple or a list of the `items`.
    kMapping,   ///< Keys and values in turn.
    kCall,      ///< Of `items[0]` on the tuple `items[1]`. Any keys and values that it was then given follow.
    kOutside,   ///< Kept outside the pickle, and known by `items[0]`.
  };

  Kind kind = Kind::kOther;
  int64_t integer = 0;
  std::string text = {};
  std::vector<const Pickled*> items = {};
};

/// All the objects of a pickle of protocol 2 to 5, which may refer to one another in any way. The last is the result.
[[nodiscard]] std::deque<Pickled> parse_pickle(std::string_view bytes);

}  // namespace ds2p::internal
