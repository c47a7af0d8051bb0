"""Benchmarks, run from the checkout as `python -m bench.NAME`. See docs/benchmarks.md."""
