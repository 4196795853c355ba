"""Helpers that know nothing of SVMs: arrays, threads, memory and printing."""
