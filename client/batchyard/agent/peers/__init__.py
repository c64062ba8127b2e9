"""Big files that travel from host to host. `batchyard.relays` has the server's part in it."""
