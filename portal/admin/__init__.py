"""Django's admin, arranged as an admin thinks. `config` lists its parts."""
