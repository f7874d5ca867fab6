#include <chrono>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <sstream>
#include <thread>

#include <ds2p/cli/launch.h>
#include <ds2p/cli/program.h>

namespace {

// A process that does not lead speaks only if it fails. Most failures strike them all, so it first gives the leader a
// moment to say so and end the job.
int follow(const std::vector<std::string>& arguments, const ds2p::TeamPointer& team) {
  std::ostringstream unheard;
  std::ostringstream messages;
  const int status = ds2p::run_program(arguments, unheard, messages, team);
  if (status != 0) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    std::cerr << "rank " << team->rank() << ": " << messages.str();
  }
  return status;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const auto team = ds2p::join_launched_team();
  const int status =
      ds2p::leads(team) ? ds2p::run_program(arguments, std::cout, std::cerr, team) : follow(arguments, team);
  std::cout.flush();
  if (team) team->leave(status);
  // Every file is closed by now, and unregistering LibTorch's operators would add a fifth to a short command's time.
  std::_Exit(status);
} catch (const std::exception& error) {
  std::cerr << "ds2p: " << error.what() << '\n';
  return EXIT_FAILURE;
}
