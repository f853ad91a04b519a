"""The library: everything for a program that runs agents."""
