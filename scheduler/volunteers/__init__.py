"""People who lend their computers: their keys, wishes and credit."""
