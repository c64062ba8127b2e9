"""Jobs of an open batch that have needs of their own."""
