"""Languages: choosing one, keeping the catalogues, and editing them in the browser."""
