#include <ds2p/training/run.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/text/options_json.h>
#include <ds2p/training/recipe/resolve.h>
#include <ds2p/training/scoring/scorer.h>

namespace ds2p {

using namespace internal;

Run train(const Source& data, const LearnOptions& options, const RunSetup& setup, const Watch& watch) {
  const SerialScope serial;
  validate(setup.preprocessing, "preprocessing");
  validate(setup.held_out, "held_out", AtLeast{0});
  check_patch(setup.preprocessing, data.features(), "preprocessing");
  const LearnOptions resolved = resolve(with_patch_grid(options, setup.preprocessing), data.features(), setup.start);
  check_truth(setup.truth, resolved, data.features());

  const Survey found = survey(data);
  Problem problem = Problem::split(found, setup.held_out, std::ranges::max(resolved.atoms), resolved.seed, "held_out");
  problem.preprocess(Preprocessing::fit(setup.preprocessing, problem.training), found, setup.truth);
  problem.data_description = problem.in_words();
  problem.start = setup.start;
  problem.start_description = "the given atoms";

  Scorer scorer(problem, resolved, {}, watch.interrupt);
  Run run = scorer.learn(watch);
  if (!setup.name.empty()) run.summary.name = setup.name;
  run.config = as_json(resolved);
  scorer.score(run, problem.find_standout({}));
  return run;
}

}  // namespace ds2p
