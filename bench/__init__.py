"""Benchmarks, run from the checkout as `python -m bench.SUBJECT.NAME`. See docs/benchmarks.md."""
