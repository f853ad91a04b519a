"""Finding memories, and presenting them to a model."""
