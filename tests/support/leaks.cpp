// What other libraries leak, on a damaged file or across a fork, and LeakSanitizer is not to report.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
extern "C" const char* __lsan_default_suppressions() {
  return "leak:mz_zip_reader_\nleak:ReadSparse\nleak:___kmp_allocate\n";
}
