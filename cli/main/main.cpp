#include <cstdlib>
#include <iostream>

#include <ds2p/cli/program.h>

int main(int argc, char** argv) {
  const int status = ds2p::run_program({argv + 1, argv + argc}, std::cout, std::cerr);
  std::cout.flush();
  // Every file is closed by now, and unregistering LibTorch's operators would add a fifth to a short command's time.
  std::_Exit(status);
}
