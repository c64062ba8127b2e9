"""The pages in headless Chromium, against a real server and two real agents."""

import csv
import os
import zipfile
from hashlib import sha256
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.chromium import launched
from tests.e2e.site import PATIENCE, wait_for

CHUNK = 16 * 1024 * 1024
"""What upload.js sends in one request."""
UPLOAD = "**/api/v1/uploads/*-*"

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def chromium():
    # Playwright runs an event loop, under which Django refuses queries: so it ends with the module.
    with launched() as browser:
        yield browser


@pytest.fixture
def page(chromium, live):
    """Signed in. The test fails if a request leaves the site or the console shows an error."""
    requests, errors = [], []
    with chromium.new_context(base_url=live.url) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto("/login/")
        page.get_by_label("Username").fill("submitter")
        page.get_by_label("Password").fill(live.passwords["submitter"])
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("/")
        yield page
    assert [url for url in requests if not url.startswith(f"{live.url}/")] == []
    assert [error for error in errors if "ERR_CONNECTION_ABORTED" not in error] == []  # Our cuts.


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path.resolve()


def choose(page, field, path, button="Choose"):
    with page.expect_file_chooser() as chooser:
        page.locator(f"[data-files='{field}']").get_by_role("button", name=button).first.click()
    chooser.value.set_files(path)


def submit_and_watch(page):
    page.get_by_role("button", name="Submit batch").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("finished")


def download(page, link):
    with page.expect_download() as started:
        page.get_by_role("link", name=link).click()
    return started.value.path()


def test_newcomer_runs_their_own_script_over_a_thousand_rows(page):
    script = write("square.sh", 'echo "$(($1 * $1))" > square.txt\n')
    table = write("runs.csv", "n\n" + "".join(f"{n}\n" for n in range(1, 1001)))

    page.get_by_role("link", name="New batch").click()
    page.get_by_role("link", name="Your own command").click()
    choose(page, "files", script)
    page.get_by_label("Command").fill("sh square.sh {n}")
    page.get_by_label("Outputs").fill("square.txt")
    page.get_by_label("Each row of a table").check()
    choose(page, "table", table)
    expect(page.locator("#verdict")).to_contain_text("1,000 jobs")
    expect(page.locator("#verdict")).to_contain_text("sh square.sh 5")
    submit_and_watch(page)

    expect(page.get_by_role("link", name="Package 1")).to_be_visible()
    expect(page.locator("[hx-trigger]")).to_have_count(0)
    with zipfile.ZipFile(download(page, "outputs.zip")) as outputs:
        squares = [int(outputs.read(f"{n}/square.txt")) for n in range(1, 1001)]
    assert squares == [n * n for n in range(1, 1001)]
    rows = csv.DictReader(download(page, "results.csv").read_text("utf-8-sig").splitlines())
    assert {(row["state"], row["host"]) for row in rows} == {
        ("succeeded", "host-1"),
        ("succeeded", "host-2"),
    }


def test_faulty_rows_are_shown_at_once_and_nothing_is_lost(page):
    page.goto("/batches/new/sir-epidemic/")
    page.get_by_label("Name", exact=True).fill("my sweep")
    page.get_by_label("Each row of a table").check()
    choose(page, "table", write("faulty.csv", "r0,days\n2,30\nhigh,30\n3,1.5\n"))

    page.get_by_role("button", name="Submit batch").click()

    expect(page.locator("#verdict")).to_contain_text("Nothing was submitted.")
    expect(page.locator("#verdict li")).to_contain_text(["Line 3", "Line 4"])
    expect(page.get_by_label("Name", exact=True)).to_have_value("my sweep")
    expect(page.get_by_text("faulty.csv", exact=True)).to_be_visible()

    choose(page, "table", write("mended.csv", "r0,days\n2,30\n"))
    submit_and_watch(page)
    page.locator("#job-0").click()
    plot = page.get_by_role("img", name="curve.svg")
    plot.scroll_into_view_if_needed()
    expect(plot).not_to_have_js_property("naturalWidth", 0)


def test_upload_goes_on_after_a_cut_and_after_a_reload(page):
    content = os.urandom(CHUNK + 1000)
    big, offsets = write("big.dat", content), []

    def cut_after_first_chunk(route):
        offset = route.request.headers.get("upload-offset")
        offsets.extend([int(offset)] if offset else [])
        route.abort("connectionaborted") if offset not in (None, "0") else route.continue_()

    def has_tried_again():
        page.wait_for_timeout(50)  # Routes are handled only while Playwright runs.
        return offsets.count(CHUNK) > 1

    page.route(UPLOAD, cut_after_first_chunk)
    page.goto("/batches/new/script/")
    choose(page, "files", big)
    expect(page.get_by_text("The connection was cut.")).to_be_visible()
    wait_for(has_tried_again, "a second try")

    page.reload()
    page.unroute(UPLOAD)
    expect(page.get_by_text("“big.dat” is unfinished")).to_be_visible()
    with page.expect_request(lambda request: request.method == "PATCH") as resumed:
        choose(page, "files", big)
    page.get_by_label("Command").fill("cp big.dat copy.dat")
    page.get_by_label("Outputs").fill("copy.dat")
    submit_and_watch(page)

    assert offsets.count(0) == 1
    assert resumed.value.headers["upload-offset"] == str(CHUNK)
    with zipfile.ZipFile(download(page, "outputs.zip")) as outputs:
        assert sha256(outputs.read("1/copy.dat")).digest() == sha256(content).digest()


def test_dropped_folder_of_small_files_keeps_its_paths_and_needs_no_uploads(page):
    for number in range(150):
        write(f"samples/{'Größe' if number % 2 else 'run 1'}/{number}.txt", f"{number}\n")
    write("samples/.DS_Store", "clutter")
    page.route("**/api/v1/uploads/", lambda route: route.abort())
    page.goto("/batches/new/script/")
    page.get_by_label("Command").fill("cat {input}/149.txt")
    page.get_by_label("Each file or folder").check()
    page.get_by_label("One job for", exact=True).select_option("folder")

    drop(page, page.locator("[data-field=each]"), Path("samples").resolve())

    expect(page.get_by_text("files: 150")).to_be_visible()
    expect(page.locator("#verdict")).to_contain_text("2 jobs")
    submit_and_watch(page)
    page.get_by_role("link", name="Größe").click()
    expect(page.locator("#logs pre")).to_have_text("149")


def drop(page, target, path):
    """Drag from the desktop, which only Chromium's own protocol can imitate."""
    target.scroll_into_view_if_needed()
    box, session = target.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        where = {"x": box["x"] + 10, "y": box["y"] + 10}
        session.send("Input.dispatchDragEvent", {"type": step, "data": data} | where)


def test_a_deadline_is_extended_while_the_page_refreshes(page):
    page.goto("/batches/new/script/")
    page.get_by_label("Command").fill("""sh -c 'echo 0.4 > "$BATCHYARD_PROGRESS"; sleep 600'""")
    page.get_by_role("button", name="Submit batch").click()

    page.get_by_text("Extend…").click()
    with page.expect_response(page.url):
        pass
    page.get_by_role("button", name="By a week").click()

    expect(page.locator("#deadline")).to_contain_text("week")
    batch = page.url
    page.goto(f"{batch}jobs/0/")
    expect(page.get_by_role("cell", name="40%")).to_be_visible()
    page.goto(f"{batch}cancel/")
    page.get_by_role("button", name="Cancel the batch").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("cancelled")


def test_live_pages_leave_typing_alone_and_follow_a_log(page, sdk):
    batch = sdk.submit(command=["sh", "-c", "seq 100; while sleep 0.2; do echo more; done"])
    page.goto(f"/batches/{batch.id}/jobs/0/")
    log = page.locator("[data-follow]")
    below = "box => box.scrollHeight - box.scrollTop - box.clientHeight"
    expect(log).to_contain_text("more")
    assert log.evaluate(below) < 5

    shown = log.evaluate("box => { box.scrollTop = 40; return box.textContent; }")
    expect(log).not_to_have_text(shown)
    assert log.evaluate("box => box.scrollTop") == 40

    page.goto(f"/batches/{batch.id}/")
    page.locator("#terminal > summary").click()
    page.get_by_role("searchbox").press_sequentially("half")
    batch.cancel()
    expect(page.get_by_role("heading", level=1)).to_contain_text("cancelled")
    page.keyboard.type("way")

    expect(page.get_by_role("searchbox")).to_have_value("halfway")
    expect(page.locator("#terminal")).to_have_attribute("open", "")
