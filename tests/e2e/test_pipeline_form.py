from playwright.sync_api import expect

from tests.e2e.site import PATIENCE
from tests.e2e.test_browser import choose, chromium, page, write  # noqa: F401

FILE = """\
files = "count.sh"
edges = {from = "count", to = "srot"}
stages.count.command = "sh count.sh"
stages.sort.command = "sort -r"
"""


def test_a_file_is_opened_mended_and_submitted_in_the_browser(page, sdk):  # noqa: F811
    page.goto("/pipelines/new/")
    text, verdict = page.get_by_label("pipeline.toml"), page.locator("#verdict")
    choose(page, "files", write("count.sh", "seq 3\n"))

    page.get_by_label("Or open it from a file").set_input_files(write("pipeline.toml", FILE))
    expect(text).to_have_value(FILE)
    expect(verdict).to_contain_text("Did you mean “sort”?")
    text.fill(FILE.replace("srot", "sort"))
    expect(verdict).to_contain_text("count → sort")
    page.get_by_role("button", name="Submit batch").click()
    page.wait_for_url("/batches/*/")

    assert "".join(job.stdout for job in sdk.batch("last").as_completed(PATIENCE)) == "3\n2\n1\n"
