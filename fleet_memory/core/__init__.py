"""Records, errors and text rules that every other layer shares. Names no agent."""
