"""Benchmarks of ds2p beside its peers. Run them with `make bench`."""
