"""What each job runs, on a host."""

import json
import sys
from pathlib import Path

words = Path(sys.argv[1]).read_bytes().split()
Path("count.json").write_text(json.dumps({"words": len(words)}))
