"""Import and write-back: one comparison of a note, its memory and their last agreement."""
