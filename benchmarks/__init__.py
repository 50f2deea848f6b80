"""Times Linstock against the CPU runtimes that a PyTorch user would pick. Run ./dev bench."""
