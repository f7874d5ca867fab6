#include <chrono>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <sstream>
#include <thread>

#include <ATen/Parallel.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <ds2p/cli/launch.h>
#include <ds2p/cli/program.h>

namespace {

// A closed stream's number would go to the next file that is opened, and messages would go into that. Writes still
// fail.
void hold_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

// As it starts, LLVM's OpenMP makes a file in /dev/shm by which to notice a second copy of itself. It removes that only
// on an orderly exit.
void remove_openmp_marker() {
  std::ignore = at::get_num_threads();
  ::shm_unlink(fmt::format("/__KMP_REGISTERED_LIB_{}_{}", ::getpid(), ::getuid()).c_str());
}

// A process that does not lead speaks only if it fails. Most failures strike them all, so it first gives the leader a
// moment to say so and end the job.
int follow(const std::vector<std::string>& arguments, const ds2p::internal::TeamPointer& team) {
  std::ostringstream unheard;
  std::ostringstream messages;
  const int status = ds2p::internal::run_program(arguments, unheard, messages, team);
  if (status != 0) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    // In one piece, and with time for the launcher to pass it on before the job is aborted.
    std::cerr << "rank " + std::to_string(team->rank()) + ": " + messages.str();
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  return status;
}

}  // namespace

int main(int argc, char** argv) try {
  hold_standard_streams();
  remove_openmp_marker();
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const auto team = ds2p::internal::join_launched_team(arguments);
  const int status = ds2p::internal::leads(team) ? ds2p::internal::run_program(arguments, std::cout, std::cerr, team)
                                                 : follow(arguments, team);
  std::cout.flush();
  if (team) team->leave(status);
  // Every file is closed by now, and unregistering LibTorch's operators would add a fifth to a short command's time.
  std::_Exit(status);
} catch (const std::exception& error) {
  std::cerr << "ds2p: " << error.what() << '\n';
  return EXIT_FAILURE;
}
