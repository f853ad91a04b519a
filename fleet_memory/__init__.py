"""One memory for every coding agent, behind one switch that can always be turned back."""
