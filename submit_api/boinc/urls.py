"""BOINC's remote submission. Some of its clients begin a path with two slashes."""

from django.urls import re_path

from submit_api.boinc import downloads, views

urlpatterns = [
    re_path(r"^(?:/)*submit_rpc_handler\.php$", views.submit_rpc_handler, name="boinc-submit"),
    re_path(r"^(?:/)*job_file\.php$", views.job_file, name="boinc-job-file"),
    re_path(r"^(?:/)*server_status\.php$", views.server_status, name="boinc-server-status"),
    re_path(r"^(?:/)*get_output\.php$", downloads.get_output, name="boinc-output"),
    re_path(r"^(?:/)*get_output2\.php$", downloads.get_output2, name="boinc-output2"),
    re_path(r"^(?:/)*get_output3\.php$", downloads.get_output3, name="boinc-output3"),
]
