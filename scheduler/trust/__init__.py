"""What hosts return is checked, and hosts that are broken are rested."""
