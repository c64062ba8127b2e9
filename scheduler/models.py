"""Where Django looks for the models. Each is defined in the folder of its subject."""

from scheduler.admission.models import AccessRequest, CacheEntry, Invitation
from scheduler.allowances.models import GroupQuota, QuotaRequest, Usage
from scheduler.apps.models import App, AppFile, AppVersion, Label
from scheduler.audit.models import Change
from scheduler.batches.models import Batch, BatchEvent, BatchFile, Job, Plan, RecipePage, Sharing
from scheduler.boinc.models import ProjectKey, Receipt, Signature, Stretch
from scheduler.broadcasts.models import Broadcast, Copy
from scheduler.cohorts.models import Cohort
from scheduler.datasets.models import Dataset, DatasetFile, DatasetUse, DatasetVersion
from scheduler.dispatch.models import Attempt, CheckpointFile, LivePiece, News, Output
from scheduler.environments.models import Build, Environment, Lock
from scheduler.files.models import Blob, InputFile, Transfer, Upload, UploadPiece
from scheduler.gauges.models import Bandwidth
from scheduler.hosts.models import EnrolmentToken, Host
from scheduler.nodes.models import Node
from scheduler.packages.models import Package, PackageFile, Placement
from scheduler.pipelines.models import Pipeline, Station
from scheduler.regulation.models import CopyRequest, GroupShare, Regulation, Schedule, ShareSample
from scheduler.relays.models import Link, Relay
from scheduler.remote.models import RemoteBatch, RetiredBatch, SubmitKey
from scheduler.rounds.models import Pace, Round
from scheduler.site.models import Article, Lease, Milestone, SiteSettings
from scheduler.steps.models import Loan, Step
from scheduler.submitters.models import ApiToken, Ledger, Notice, Submitter
from scheduler.timing.models import Timesheet
from scheduler.trust.models import TrackRecord
from scheduler.volunteers.models import Volunteer
from scheduler.webhooks.models import Delivery, Webhook

__all__ = [
    "AccessRequest",
    "ApiToken",
    "App",
    "AppFile",
    "AppVersion",
    "Article",
    "Attempt",
    "Bandwidth",
    "Batch",
    "BatchEvent",
    "BatchFile",
    "Blob",
    "Broadcast",
    "Build",
    "CacheEntry",
    "Change",
    "CheckpointFile",
    "Cohort",
    "Copy",
    "CopyRequest",
    "Dataset",
    "DatasetFile",
    "DatasetUse",
    "DatasetVersion",
    "Delivery",
    "EnrolmentToken",
    "Environment",
    "GroupQuota",
    "GroupShare",
    "Host",
    "InputFile",
    "Invitation",
    "Job",
    "Label",
    "Lease",
    "Ledger",
    "Link",
    "LivePiece",
    "Loan",
    "Lock",
    "Milestone",
    "News",
    "Node",
    "Notice",
    "Output",
    "Pace",
    "Package",
    "PackageFile",
    "Pipeline",
    "Placement",
    "Plan",
    "ProjectKey",
    "QuotaRequest",
    "Receipt",
    "RecipePage",
    "Regulation",
    "Relay",
    "RemoteBatch",
    "RetiredBatch",
    "Round",
    "Schedule",
    "ShareSample",
    "Sharing",
    "Signature",
    "SiteSettings",
    "Station",
    "Step",
    "Stretch",
    "SubmitKey",
    "Submitter",
    "Timesheet",
    "TrackRecord",
    "Transfer",
    "Upload",
    "UploadPiece",
    "Usage",
    "Volunteer",
    "Webhook",
]
