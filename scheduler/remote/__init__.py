"""What BOINC's remote submission needs beyond REST: its keys, and batches that open and retire."""
