"""Measurements: plain values, each with its verdict."""
