"""Measuring what this host has for a pipeline, as `batchyard.gauges` describes."""
