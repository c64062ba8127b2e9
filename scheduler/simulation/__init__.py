"""A seeded discrete-event model of a pool, on which the policy and its rivals are tried."""
