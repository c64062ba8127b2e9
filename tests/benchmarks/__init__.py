"""``make bench B=NAME``. docs/benchmarks.md has the method and the current figures."""
