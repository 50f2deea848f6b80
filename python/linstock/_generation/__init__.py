"""Runs a compiled language model on tokens and on text. Nothing here imports PyTorch."""
