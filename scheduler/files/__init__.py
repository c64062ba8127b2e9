"""How bytes get in, where they are kept, and when they go."""
