"""Runs PyTorch's OpInfo database against eager: `./dev conformance`."""
