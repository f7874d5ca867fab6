#include <iostream>

#include <ds2p/cli/program.h>

int main(int argc, char** argv) { return ds2p::run_program({argv + 1, argv + argc}, std::cout, std::cerr); }
