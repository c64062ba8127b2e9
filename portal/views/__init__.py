"""The pages. Each view parses, authorises, and calls one action of `scheduler`."""
