"""Reading an agent's own notes and its index of them."""
