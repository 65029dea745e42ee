"""Reads models of format 1 exactly as release 0.1.0 did.

Their trees know features by position alone, so the code that computes those is frozen here. Do not tidy it, and import
nothing from it but `adapter`.
"""
