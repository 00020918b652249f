"""Labelling loops, campaigns and simulations. Import them from ``skqbc``."""
