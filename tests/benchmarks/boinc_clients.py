"""Simulated BOINC clients, which word their requests as the stock one does and run nothing."""

import hashlib
import re
from urllib.parse import urlsplit

from tests.benchmarks.dispatch_hosts import Connection, output_and_log

CORES = 50
"""A client is given a job for each idle core."""

REQUEST = """<scheduler_request>
    <authenticator>{key}</authenticator>
    <hostid>{id}</hostid>
    <rpc_seqno>{seqno}</rpc_seqno>
    <core_client_major_version>7</core_client_major_version>
    <core_client_minor_version>20</core_client_minor_version>
    <core_client_release>5</core_client_release>
    <work_req_seconds>{idle:f}</work_req_seconds>
    <cpu_req_secs>{idle:f}</cpu_req_secs>
    <cpu_req_instances>{idle:f}</cpu_req_instances>
    <platform_name>x86_64-pc-linux-gnu</platform_name>
    <code_sign_key>{signing_key}</code_sign_key>
<host_info>
    <domain_name>simulated-{number:05}</domain_name>
    <host_cpid>{number:032x}</host_cpid>
    <p_ncpus>{cores}</p_ncpus>
    <p_vendor>GenuineIntel</p_vendor>
    <p_fpops>4000000000.000000</p_fpops>
    <m_nbytes>256000000000.000000</m_nbytes>
    <d_free>500000000000.000000</d_free>
    <os_name>Linux Debian</os_name>
</host_info>
{results}<other_results>
</other_results>
</scheduler_request>
"""
RESULT = """<result>
    <name>{name}</name>
    <final_cpu_time>1.000000</final_cpu_time>
    <final_elapsed_time>1.000000</final_elapsed_time>
    <exit_status>0</exit_status>
    <state>5</state>
    <platform>x86_64-pc-linux-gnu</platform>
    <final_peak_working_set_size>4000000</final_peak_working_set_size>
<stderr_out>
<core_client_version>7.20.5</core_client_version>
<![CDATA[
<stderr_txt>
batchyard-exit: 0
</stderr_txt>
]]>
</stderr_out>
{file}</result>
"""
FILE = "<name>{name}_0</name>\n<nbytes>{size:f}</nbytes>\n<md5_cksum>{md5}</md5_cksum>\n"
UPLOAD = (
    "<data_server_request>\n<file_upload>\n<file_info>\n<name>{name}_0</name>\n</file_info>\n"
    "<nbytes>{size}</nbytes>\n<md5_cksum>{md5}</md5_cksum>\n<offset>0</offset>\n<data>\n"
)


class Client:
    """It holds the work of its last request, and reports all of that in its next."""

    def __init__(self, key, number):
        self._fields = {"key": key, "number": number, "cores": CORES}
        self._id = self._seqno = 0
        self._signing_key = ""
        self._uploads = {}  # The address for each job that it holds.
        self._sent = {}  # The ``file_info`` of each whose bundle has arrived.

    async def attach(self, connection: Connection):
        reply = await self._send(connection, idle=0)
        self._id, self._seqno = int(re.search(r"<hostid>(\d+)", reply)[1]), 0
        self._signing_key = re.search(r"<code_sign_key>([^<]+)", reply)[1]

    async def call(self, connection: Connection, *, idle=CORES):
        """Returns how many results were acknowledged, and how many jobs it was given."""
        reply = await self._send(connection, idle)
        acknowledged = re.findall(r"<result_ack>\s*<name>([^<]+)", reply)
        assert acknowledged == list(self._uploads), reply
        addresses = re.findall(r"<upload_url>([^<]+)", reply)
        names = re.findall(r"<wu_name>([^<]+)", reply)
        self._uploads, self._sent = dict(zip(names, addresses, strict=True)), {}
        return len(acknowledged), len(names)

    async def upload_all(self, connection: Connection):
        """A request for each job, with the launcher's bundle of an output and a log."""
        for name, address in self._uploads.items():
            output, log = output_and_log(0, name)
            bundle = b"stdout %d 0\n%bfile %d fit.json\n%b" % (len(log), log, len(output), output)
            file = {"name": name, "size": len(bundle), "md5": hashlib.md5(bundle).hexdigest()}
            path = "{0.path}?{0.query}".format(urlsplit(address))
            reply = await connection.send(path, UPLOAD.format(**file).encode() + bundle)
            assert b"<status>0</status>" in reply, reply
            self._sent[name] = f"<file_info>\n{FILE.format(**file)}</file_info>\n"

    async def _send(self, connection, idle):
        results = "".join(RESULT.format(name=n, file=self._sent.get(n, "")) for n in self._uploads)
        state = {"id": self._id, "seqno": self._seqno, "signing_key": self._signing_key}
        request = REQUEST.format(**self._fields, **state, idle=idle, results=results)
        self._seqno += 1
        return (await connection.send("/boinc/scheduler", request.encode())).decode()
