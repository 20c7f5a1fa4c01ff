"""Compiled inner loops: the only code that imports Numba."""
