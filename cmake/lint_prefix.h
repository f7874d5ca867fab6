// What nearly every file includes. `make lint` has Clang parse it once, which more than halves clang-tidy's time.
#include <filesystem>
#include <ranges>

#include <ATen/ATen.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
