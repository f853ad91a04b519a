"""Import and write-back, both based on comparing a note, its memory and their last transfer."""
