# Every target installs what it needs into .env/ first. To use your own LibTorch, call CMake directly.
ifneq ($(words $(CURDIR)),1)
$(error The compilers that make installs cannot work in a path with a space: move this folder to one without)
endif
ENV := $(CURDIR)/.env
JOBS ?= $(shell nproc)
export PATH := $(ENV)/bin:$(PATH)

SOURCES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h' '*.cu')

CHECKS := $(addprefix check-,examples verdict python clone package fetch wheel sanitize)
PACKAGE_FLAGS = --test skip

# $(call make-env,MANIFEST,PREFIX)
make-env = @cmp -s $1 $2/installed.yml || scripts/make-env $1 $2

# $(call build-and-test,FOLDER)
define build-and-test
cmake --build $1 --parallel $(JOBS)
ctest --test-dir $1 --parallel $(JOBS) --output-on-failure --no-tests=error
endef

# $(call test-preset,NAME)
define test-preset
cmake --preset $1
$(call build-and-test,build/$1)
endef

# $(call test-examples,NAME,PREFIX PATH,OPTIONS): the examples as an outside project, unoptimised to build sooner.
define test-examples
cmake -S examples -B build/$1 -G Ninja -DCMAKE_PREFIX_PATH='$2' -DCMAKE_CXX_COMPILER=$(ENV)/bin/g++ \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-O0 $3
$(call build-and-test,build/$1)
endef

.PHONY: build test demo paper paper-quick lint format bench package check-full $(CHECKS) clean env bench-env

build: env
	@test -f build/build.ninja || cmake --preset default
	cmake --build build --parallel $(JOBS) --target ds2p ds2p_program

test: build
	cmake --build build --parallel $(JOBS)
	ctest --test-dir build --parallel $(JOBS) --verbose

demo: build
	build/bin/ds2p compare configs/demo.json --out runs/demo --overwrite

# `make paper PAPER_FLAGS=--resume` keeps what an earlier run finished.
PAPER_FLAGS = --overwrite
paper: build
	build/bin/ds2p paper --out runs/paper $(PAPER_FLAGS)

paper-quick: build
	build/bin/ds2p paper --quick --out runs/paper-quick --overwrite

# A precompiled header serves only files with its own flags.
LINT_FLAGS = -isystem$(ENV)/include -O3 -fPIC -fopenmp -pthread -fmath-errno
# `make lint SOURCES="a.cpp b.h"` checks only those files.
lint: env
	clang-format --dry-run --Werror $(SOURCES)
	ruff check
	ruff format --check
	mypy
	cmake --preset lint --log-level=ERROR >/dev/null
	clang++-22 --no-default-config -c -x c++-header -std=gnu++23 -DFMT_SHARED $(LINT_FLAGS) -fpch-instantiate-templates \
	  cmake/lint_prefix.h -o build/lint/prefix.pch
	printf '%s\n' $(filter %.cpp,$(SOURCES)) | xargs -P $(JOBS) -n 1 \
	  clang-tidy --quiet -p build/lint $(addprefix --extra-arg=,$(LINT_FLAGS) -include-pch $(CURDIR)/build/lint/prefix.pch)

format: env
	clang-format -i $(SOURCES)
	ruff format

# Rewrites the table in docs/benchmarks.md. `make bench BENCH=coding` runs one group.
bench: check-examples bench-env
	cmake --build build --target ds2p_benchmark
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .env-bench/bin/python -m benchmarks $(BENCH)

package: build
	$(call make-env,packaging/environment.yml,.tools/packaging)
	scripts/make-package $(PACKAGE_FLAGS)

# The slow checks, which docs/architecture.md lists.
check-full: $(CHECKS)

check-verdict: build
	cmake --build build --parallel $(JOBS) --target ds2p_tests
	DS2P_VERDICT_INSTANCES=640 build/bin/ds2p_tests --gtest_filter='Verdict.OverGenerated*'

check-sanitize: env
	$(call test-preset,sanitize)

# That LibTorch's CMake files try nvcc, for which GCC 16 is too new.
check-wheel: export CUDAHOSTCXX ?= /usr/bin/g++
check-wheel: env
	$(call make-env,cmake/pytorch-wheel.yml,.tools/wheel)
	$(call test-preset,wheel)

check-examples: build
	rm -rf build/installed
	cmake --install build --prefix build/installed >/dev/null
	$(call test-examples,examples,$(CURDIR)/build/installed;$(ENV))

# This and check-clone see the last commit, not the working tree.
check-fetch: env
	$(call test-examples,fetch,$(ENV),-DDS2P_GIT_URL=file://$(CURDIR) -DDS2P_GIT_TAG=$$(git rev-parse HEAD))

check-clone: env
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/check-clone

check-package: PACKAGE_FLAGS = --test native
check-package: package

check-python: build bench-env
	build/bin/ds2p generate one-layer --out build/python --overwrite
	build/bin/ds2p train one-layer --method autoencoder --steps 50 --out build/python/run --overwrite
	build/bin/ds2p encode build/python/run build/python/data.npy --out build/python/own.npz
	.env-bench/bin/python examples/unroll.py build/lib/libds2p.so build/python/run/model.safetensors \
	  build/python/data.npy build/python/own.npz
	.env-bench/bin/python tests/trace_ops.py build/lib/libds2p.so

clean:
	@if ls build/CMakeCache.txt build/*/CMakeCache.txt 2>/dev/null | grep -q .; then rm -rf build; \
	elif [ -e build ]; then echo "build holds nothing that make built, so it stays." >&2; fi

env:
	$(call make-env,environment.yml,.env)

bench-env:
	$(call make-env,benchmarks/environment.yml,.env-bench)
