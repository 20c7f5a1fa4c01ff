"""Whole jobs: arrays in, frozen results out."""
