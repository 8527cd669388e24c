# Names the steps; CMakePresets.json and scripts/ do the work. See docs/contributing.md.
PREFIX ?= /usr/local
CMAKE_ARGS ?=

.PHONY: all demo build-test test build-sanitize sanitize fuzzers lint install package clean
.NOTPARALLEL:

all:
	scripts/install-packages build cross packaging
	cmake --preset release $(CMAKE_ARGS)
	cmake --build --preset release

demo:
	scripts/install-packages build
	cmake --preset demo $(CMAKE_ARGS)
	cmake --build --preset demo
	scripts/demo build/demo build/demo

build-test:
	scripts/install-packages build cross packaging test
	cmake --preset test $(CMAKE_ARGS)
	cmake --build --preset test

test: build-test
	ctest --preset test --parallel "$$(nproc)"

build-sanitize:
	scripts/install-packages build cross test
	cmake --preset sanitize $(CMAKE_ARGS)
	cmake --build --preset sanitize

sanitize: build-sanitize
	ctest --preset sanitize --parallel "$$(nproc)"

fuzzers:
	scripts/install-packages build cross test
	cmake --preset fuzz $(CMAKE_ARGS)
	cmake --build --preset fuzz

lint:
	scripts/install-packages build test lint
	cmake --preset test $(CMAKE_ARGS)
	cmake --build --preset lint
	scripts/lint build/test

install: all
	cmake --install build/release --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

package: all
	cpack --config build/release/CPackConfig.cmake -B build/packages

clean:
	rm -rf build
