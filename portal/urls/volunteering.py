"""The volunteer's page, and the calls that BOINC makes under the master URL to get a key."""

from django.urls import path

from portal.accounts import boinc
from portal.views import volunteering

urlpatterns = [
    path("volunteer/", volunteering.index, name="volunteering"),
    path("volunteer/key/", volunteering.make_key, name="volunteer-key"),
    path("volunteer/key/replace/", volunteering.replace_key, name="volunteer-key-replace"),
    path("volunteer/work/", volunteering.choose_work, name="volunteer-work"),
    path("volunteer/limits/", volunteering.limit_cpu, name="volunteer-limits"),
    path("get_project_config.php", boinc.project_config, name="boinc-project-config"),
    path("lookup_account.php", boinc.lookup_account, name="boinc-lookup-account"),
    path("create_account.php", boinc.create_account, name="boinc-create-account"),
]
