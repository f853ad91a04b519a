"""One memory across devices and teams, over git."""
