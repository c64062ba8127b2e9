"""The lines that do from a script what a page does."""
