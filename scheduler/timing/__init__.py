"""Where an open batch's time went, and how much more its rounds will take."""
