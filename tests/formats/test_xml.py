import pytest

from scheduler.errors import Refusal
from scheduler.formats import xml

LAUGHS = '<!DOCTYPE a [<!ENTITY x0 "ha">{}]><a>&x9;</a>'.format(
    "".join(f'<!ENTITY x{n + 1} "{f"&x{n};" * 10}">' for n in range(9))
)


@pytest.mark.parametrize(
    "document",
    ["", "<a>", "<a>x & y</a>", "<a>" * 300 + "</a>" * 300, "<!DOCTYPE a><a/>", LAUGHS],
    ids=["empty", "cut", "ampersand", "deep", "doctype", "entities"],
)
def test_a_bad_document_is_refused(document):
    with pytest.raises(Refusal) as refused:
        xml.parse(document.encode())
    assert refused.value.code == "bad_xml"


def test_values_are_read_as_boinc_writes_them():
    root = xml.parse(b"\n<a><n> 60e9 </n><e></e><on/><one>1</one><off>0</off><bad>inf</bad></a>")
    assert [xml.number_of(root, name) for name in ("n", "e", "absent")] == [6e10, 0, 0]
    flags = [xml.flag_of(root, name) for name in ("on", "one", "off", "absent")]
    assert flags == [True, True, False, False]
    with pytest.raises(Refusal, match="<bad> must be a number"):
        xml.number_of(root, "bad")


def test_text_stays_text_in_what_is_written():
    written = xml.tag("a", xml.tag("b", "</b>\x1b&"), zero=0, on=True, off=False, none=None)
    assert written == "<a><zero>0</zero>\n<on/>\n<b>&lt;/b&gt;&amp;</b>\n</a>\n"
