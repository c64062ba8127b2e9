"""What submitters are given, what more they ask for, and what they have used."""
