"""What the stock BOINC client sees: adapters over the same actions as our own agent."""
