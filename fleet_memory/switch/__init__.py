"""The switch: moving agents from their own memory to the shared one, and back."""
