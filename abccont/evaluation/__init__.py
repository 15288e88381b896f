"""Metrics, baselines and listening tests."""
