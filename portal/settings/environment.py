"""What the other settings start from."""

from pathlib import Path

import environ
import platformdirs

from portal import data_folder

env = environ.Env()
PORTAL_DIR = Path(__file__).resolve().parents[1]

DATA_DIR = data_folder.prepare(
    Path(env.str("BATCHYARD_DATA", "") or platformdirs.user_data_dir("batchyard-server"))
)
SITE_URL = env.str("BATCHYARD_SITE_URL", "").rstrip("/")
SENDS_MAIL = bool(env.str("EMAIL_URL", ""))
