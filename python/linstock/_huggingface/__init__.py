"""Turns a Hugging Face model into a program with a cache, and runs `generate` on that."""
