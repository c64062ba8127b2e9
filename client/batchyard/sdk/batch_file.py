"""Reading ``batch.toml``. The server judges its keys and values."""

import tomllib
from pathlib import Path
from typing import Any

from batchyard.sdk.errors import BatchyardError, explaining_file_errors
from batchyard.units import decimal_as_typed


@explaining_file_errors()
def read(path: Path) -> dict[str, Any]:
    try:
        # Values reach the job as typed, so 0.10 must not become 0.1.
        return tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=decimal_as_typed)
    except FileNotFoundError:
        raise BatchyardError("missing_file", f"There is no file “{path}”.") from None
    except UnicodeDecodeError:
        detail = f"“{path}” is not UTF-8 text. Re-save it as UTF-8."
        raise BatchyardError("bad_batch_file", detail) from None
    except (ValueError, RecursionError) as error:
        raise BatchyardError("bad_batch_file", f"“{path}” is not valid TOML: {error}.") from None
