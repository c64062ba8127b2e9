"""Where Django looks for the models. Each is defined in the folder of its subject."""

from scheduler.admission import models as _a  # noqa
from scheduler.allowances import models as _b  # noqa
from scheduler.audit import models as _c  # noqa
from scheduler.webhooks import models as _d  # noqa
from scheduler.apps.models import App, AppFile, AppVersion
from scheduler.batches.models import Batch, BatchEvent, BatchFile, Job, Plan, RecipePage
from scheduler.dispatch.models import Attempt, News, Output
from scheduler.files.models import Blob, InputFile, Upload
from scheduler.hosts.models import EnrolmentToken, Host
from scheduler.packages.models import Package, PackageFile, Placement
from scheduler.regulation.models import CopyRequest, GroupShare, Regulation, Schedule, ShareSample
from scheduler.site.models import Lease, Milestone, SiteSettings
from scheduler.submitters.models import ApiToken, Ledger, Notice, Submitter

__all__ = [
    "ApiToken",
    "App",
    "AppFile",
    "AppVersion",
    "Attempt",
    "Batch",
    "BatchEvent",
    "BatchFile",
    "Blob",
    "CopyRequest",
    "EnrolmentToken",
    "GroupShare",
    "Host",
    "InputFile",
    "Job",
    "Lease",
    "Ledger",
    "Milestone",
    "News",
    "Notice",
    "Output",
    "Package",
    "PackageFile",
    "Placement",
    "Plan",
    "RecipePage",
    "Regulation",
    "Schedule",
    "ShareSample",
    "SiteSettings",
    "Submitter",
    "Upload",
]
