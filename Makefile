# Every target installs what it needs into .env/ first. To use your own LibTorch, call CMake directly.
ENV := $(CURDIR)/.env
JOBS ?= $(shell nproc)
export PATH := $(ENV)/bin:$(PATH)

SOURCES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h')

.PHONY: build test demo lint format bench check-full clean env bench-env

build: env
	@test -f build/build.ninja || cmake --preset default
	cmake --build build --parallel $(JOBS)

test: build
	ctest --test-dir build --parallel $(JOBS) --verbose

demo: build
	build/bin/ds2p compare configs/demo.json --out runs/demo --overwrite

# `make lint SOURCES="a.cpp b.h"` checks only those files.
lint: env
	clang-format --dry-run --Werror $(SOURCES)
	ruff check
	ruff format --check
	mypy
	cmake --preset lint --log-level=ERROR >/dev/null
	printf '%s\n' $(filter %.cpp,$(SOURCES)) | xargs -P $(JOBS) -n 1 \
	  clang-tidy --quiet -p build/lint --extra-arg=-isystem$(ENV)/include

format: env
	clang-format -i $(SOURCES)
	ruff format

# `make bench BENCH=coding` runs one benchmark.
bench: build bench-env
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .env-bench/bin/python -m benchmarks $(BENCH)

# The slow checks: the library under sanitizers, and against the oldest LibTorch that it supports.
check-full: env
	cmake --preset sanitize
	cmake --build build/sanitize --parallel $(JOBS)
	ctest --test-dir build/sanitize --parallel $(JOBS) --output-on-failure
	@cmp -s cmake/oldest-libtorch.yml .tools/oldest/installed.yml || scripts/make-env cmake/oldest-libtorch.yml .tools/oldest
	cmake --preset oldest-libtorch
	cmake --build build/oldest-libtorch --parallel $(JOBS)
	ctest --test-dir build/oldest-libtorch --parallel $(JOBS) --output-on-failure

clean:
	rm -rf build

env:
	@cmp -s environment.yml .env/installed.yml || scripts/make-env environment.yml .env

bench-env:
	@cmp -s benchmarks/environment.yml .env-bench/installed.yml || scripts/make-env benchmarks/environment.yml .env-bench
