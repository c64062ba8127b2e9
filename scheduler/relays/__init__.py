"""Big files that hosts pass on to one another: who reads from whom, and how that went."""
