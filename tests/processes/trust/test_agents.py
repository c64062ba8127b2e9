from tests.e2e.site import wait_for

APP = """
name = "squares"
command = ["sh", "-c", 'echo $((${{LIE:-0}} + $0 * $0)) > out', "{index}"]
outputs = ["out"]
reach = "foreign"
quorum = 2
homogeneous = true
"""
HOOKS = """
def number(result):
    return int(result.files["out"].read_text())

def validate(result):
    return number(result) > 0

def compare(a, b):
    return number(a) == number(b)
"""


def test_agents_outvote_one_that_answered_first_and_wrongly(own_site):
    site = own_site.start()
    (app := site.folder / "app").mkdir()
    (app / "app.toml").write_text(APP)
    (app / "hooks.py").write_text(HOOKS)
    site.manage("addapp", app)
    token = site.add_user("ann")
    site.cli("submit", "--app", "squares", "--array", "1-3", token=token)

    site.env["LIE"] = "1"
    site.start_agent(3, pool="foreign")
    del site.env["LIE"]
    wait_for(lambda: "It waits for a result" in site.cli("why", "1", "3", token=token).stdout)
    site.start_agent(pool="campus")  # Each pool has a token of its own.
    site.start_agent(pool="home")
    site.cli("wait", "1", token=token)

    site.cli("fetch", "1", got := site.folder / "got", token=token)
    assert [int((got / job / "out").read_text()) for job in "123"] == [1, 4, 9]
