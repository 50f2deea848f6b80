"""Hands StableHLO modules to jaxlib, which verifies them, and to XLA, which runs them."""
