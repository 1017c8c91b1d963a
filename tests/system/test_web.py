import io

import PIL.Image
import pytest

from promus_core import Guest
from promus_plugin_system.web import markdown, pages
from support.computer import Model
from support.web import fenced_sites

PAGE = """<html><head><meta charset="iso-8859-1"><style>p {}</style></head><body>
<h1>Café</h1><script>track()</script><p>See <a href="../menu">the menu</a>.</p>
<img alt="logo" src="data:image/png;base64,AAAA"><pre><code>a_b = 1</code></pre></body></html>"""


@pytest.fixture(autouse=True)
async def start_site(monkeypatch):
    async with fenced_sites(monkeypatch) as start:
        yield start


@pytest.fixture
async def site(start_site):
    return await start_site()


@pytest.fixture
async def model(site):
    async with Model(system={"allow_addresses": [site.address]}) as playing:
        yield playing


async def test_html_comes_as_markdown_and_json_as_it_is(model, site):
    site.routes["/a/b/"] = {"body": PAGE.encode("latin-1"), "content_type": "text/html"}
    site.routes["/data"] = {"text": '{"n": 1.10}', "content_type": "application/json"}
    assert await model.use("web.fetch", url=f"http://{site.address}/a/b/") == (
        f"# Café\n\nSee [the menu](http://{site.address}/a/menu).\n\n![logo]()\n\n```\na_b = 1\n```"
    )
    assert await model.use("web.fetch", url=f"http://{site.address}/data") == '{"n": 1.10}'


async def test_a_page_cannot_keep_the_agent_busy(model, site, monkeypatch):
    monkeypatch.setattr(pages, "MAX_CONVERSION_SECONDS", 0.2)
    site.routes["/"] = {"text": "<ol>" + "<li>x" * 500_000, "content_type": "text/html"}
    assert "too tangled" in await model.fail("web.fetch", url=f"http://{site.address}/")


def test_untidy_html_keeps_its_text():
    assert markdown.to_markdown(b"<ol><li>one<li><b>two", "") == "1. one\n2. **two**"
    assert markdown.to_markdown(b"<div>x" * 1000, "").count("x") == 1000


async def test_a_long_page_comes_in_parts_from_one_download(model, site):
    site.routes["/"] = {"text": "a" * 20_000 + "the end"}
    url = f"http://{site.address}/"
    first = await model.use("web.fetch", url=url)
    assert first.endswith("a\n[7 more characters: fetch again with offset=20000]")
    assert await model.use("web.fetch", url=url, offset=20_000) == "the end"
    assert "20,007 characters" in await model.fail("web.fetch", url=url, offset=-1)
    assert len(site.requests) == 1


async def test_what_cannot_be_read_is_explained(model, site):
    picture = io.BytesIO()
    PIL.Image.new("RGB", (2, 2)).save(picture, "PNG")
    site.routes["/png"] = {"body": picture.getvalue(), "content_type": "image/png"}
    site.routes["/zip"] = {"body": b"PK\0\0", "content_type": "application/zip"}
    site.routes["/big"] = {"body": bytes(5_000_001)}
    base = f"http://{site.address}"
    assert await model.use("web.fetch", url=f"{base}/png") == "The image follows."
    assert "binary (application/zip, 4 bytes)" in await model.fail("web.fetch", url=f"{base}/zip")
    assert "over 5,000,000 bytes" in await model.fail("web.fetch", url=f"{base}/big")
    assert "HTTP 404.\nNo such page." in await model.fail("web.fetch", url=f"{base}/missing")
    assert "no web address" in await model.fail("web.fetch", url="file:///notes")


async def test_private_addresses_are_refused_unless_allowed_for_the_operator(
    model, site, start_site
):
    private = await start_site()
    site.redirect("/", f"http://{private.address}/")
    for url in (f"http://{private.address}/", f"http://{site.address}/"):
        assert "not on the public internet" in await model.fail("web.fetch", url=url)
    await model.fail("web.fetch", url=f"http://{site.address}/", who=Guest("alice"))
    assert (len(site.requests), private.requests) == (1, [])


async def test_an_approval_covers_one_host_and_not_its_redirects_elsewhere(site):
    site.routes["/"] = {"text": "home"}
    site.redirect("/away", site.url(host="other.test"))
    async with Model("prompt", answer=True, system={"allow_addresses": [site.address]}) as model:
        assert await model.use("web.fetch", url=f"http://{site.address}/") == "home"
        moved = await model.use("web.fetch", url=f"http://{site.address}/away")
    assert moved.endswith(f"Fetch that to go on: {site.url(host='other.test')}")
    assert [request.covers for request in model.asked] == ["requests to 127.0.0.1"]
