import pytest

from scheduler.apps.definition import TemplateFile
from scheduler.errors import Refusal
from tests.factories import make_app

pytestmark = pytest.mark.django_db

APP = """
    name = "fold"
    command = ["./fold"]
    input_template = "fold_in"
    output_template = "fold_out"
"""
INPUTS = """
    <file_info><number>1</number><sticky/></file_info>
    <file_info><physical_name>table_v2</physical_name></file_info>
    <file_info/>
    <workunit>
      <file_ref><file_number>1</file_number><open_name> chain </open_name><copy_file/></file_ref>
      <file_ref><open_name>table</open_name></file_ref>
      <file_ref><open_name>settings</open_name></file_ref>
      <command_line>-n 3 "two words" {x} k="v w"</command_line>
      <rsc_fpops_est>60e9</rsc_fpops_est><rsc_memory_bound>2e8</rsc_memory_bound>
      <rsc_disk_bound>1e99</rsc_disk_bound><min_quorum>2</min_quorum>
    </workunit>
"""
OUTPUTS = """
    <file_info><name><OUTFILE_0/>.zip</name><max_nbytes>5e6</max_nbytes></file_info>
    <file_info><name><OUTFILE_1/></name><url><UPLOAD_URL/></url></file_info>
    <result>
      <file_ref>
        <file_name><OUTFILE_1/></file_name><open_name>notes</open_name><optional/><no_validate/>
      </file_ref>
      <file_ref><file_name><OUTFILE_0/>.zip</file_name><open_name>all.zip</open_name></file_ref>
    </result>
"""


def _install(folder, toml=APP, inputs=INPUTS, outputs=OUTPUTS):
    app = make_app(folder, toml, fold_in=inputs, fold_out=outputs, table_v2="1 2")
    return app.current.definition


@pytest.mark.parametrize(
    "saved",
    [
        "{text}",
        "<{root}>{text}</{root}>",
        '\ufeff<?xml version="1.0"?>\r\n<!-- Größe -->\r\n<{root}>{text}</{root}>\r\n',
        '<?xml version="1.0"?>{text}',
    ],
    ids=["old style", "with a root", "from Windows", "old style, declared"],
)
def test_templates_define_the_app(tmp_path, saved):
    definition = _install(
        tmp_path,
        inputs=saved.format(root="input_template", text=INPUTS),
        outputs=saved.format(root="output_template", text=OUTPUTS),
    )
    templates, program = definition.templates, definition.default
    assert templates.inputs == [TemplateFile("chain", True, True), TemplateFile("settings")]
    assert templates.outputs == [
        TemplateFile("notes", optional=True, validated=False),
        TemplateFile("all.zip", max_bytes=5_000_000),
    ]
    assert program.command == ["./fold", "-n", "3", "two words", "{{x}}", 'k="v', 'w"']
    assert [(file.name, file.size) for file in program.files] == [("table", 3)]
    assert definition.outputs == ["notes", "all.zip"]
    assert (definition.memory_bytes, definition.quorum) == (200_000_000, 2)
    assert (templates.fpops_estimate, templates.disk_bytes) == (6e10, 2**53)
    assert definition.takes_arguments


def test_app_toml_wins_over_a_template(tmp_path):
    definition = _install(tmp_path, APP + 'memory = "1GB"\nquorum = 1\narguments = false')
    assert (definition.memory_bytes, definition.quorum) == (10**9, 1)
    assert not definition.takes_arguments


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs": OUTPUTS}, "fold_in: It has no <workunit>"),
        ({"inputs": INPUTS.replace("<file_info/>", "")}, "fold_in: Give each <file_info> one"),
        ({"inputs": INPUTS.replace("settings", "table")}, "an <open_name> of its own"),
        ({"inputs": INPUTS.replace("settings", "../x")}, "climbs out of its folder"),
        ({"inputs": INPUTS.replace("<sticky/>", "<url>x</url>")}, "<url> is not supported"),
        ({"inputs": INPUTS.replace("table_v2", "table_v3")}, "Did you mean “table_v2”"),
        ({"inputs": INPUTS.replace("60e9", "60 G")}, "<rsc_fpops_est> must be a number"),
        ({"inputs": INPUTS.replace("2e8", "-1")}, "<rsc_memory_bound> cannot be negative"),
        ({"inputs": INPUTS.replace("-n 3", "a && b")}, "Write & as &amp;"),
        ({"outputs": OUTPUTS.replace(".zip</name>", "</name>")}, "fold_out: Give each"),
        ({"toml": APP.replace("fold_in", "../fold_in")}, "has no file “../fold_in”"),
    ],
)
def test_a_bad_template_is_refused_with_its_cause(tmp_path, changes, message):
    with pytest.raises(Refusal) as refused:
        _install(tmp_path, **changes)
    assert message in str(refused.value)


def test_a_platforms_variants_are_targets_of_their_own(tmp_path):
    toml = """
        name = "fold"
        [platforms.windows_x86_64]
        boinc_api = true
        nvidia.command = ["cuda.exe"]
        [platforms.x86_64-pc-linux-gnu]
        command = ["./plain"]
        docker = {command = ["./wrapper"], boinc_api = true}
    """
    programs = make_app(tmp_path, toml).current.definition.platforms
    assert {target: (p.command, p.boinc_api) for target, p in programs.items()} == {
        "windows_x86_64+nvidia": (["cuda.exe"], True),
        "x86_64-pc-linux-gnu": (["./plain"], False),
        "x86_64-pc-linux-gnu+docker": (["./wrapper"], True),
    }


def test_a_program_on_boincs_api_runs_only_where_it_is_listed(tmp_path):
    toml = 'name = "fold"\ncommand = ["./fold"]\nboinc_api = true\n'
    with pytest.raises(Refusal, match="List it under platforms"):
        make_app(tmp_path, toml)
    definition = make_app(tmp_path, toml + "[platforms.arm-android-linux-gnu]").current.definition
    assert definition.targets == ["arm-android-linux-gnu", "arm-android-linux-gnu/boinc"]


def test_a_wrapper_may_run_its_files_whatever_their_run_bits(tmp_path):
    toml = """
        name = "fold"
        command = ["./wrapper"]
        files = ["worker"]
        platforms.x86_64-pc-linux-gnu.boinc_api = true
    """
    definition = make_app(tmp_path, toml, worker="").current.definition

    assert [file.executable for file in definition.default.files] == [False]
    assert [file.executable for file in definition.programs[-1].files] == [True]
