#!/usr/bin/env python
"""The same as ``batchyard-server``."""

from portal.manage import main

if __name__ == "__main__":
    main()
