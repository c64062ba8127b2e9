"""What groups give their members, and requests for more quota."""
