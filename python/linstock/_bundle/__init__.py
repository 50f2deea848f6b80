"""Saved executables. Nothing here imports PyTorch or the compiler."""
