import asyncio
import gzip
import ssl
import subprocess
import tracemalloc

import pytest
from aiohttp import web

from promus_core.errors import ConfigError
from promus_core.safe_http import AddressPolicy, HttpError, RefusedAddressError, SafeHttp, is_public
from promus_core.safe_http.client import parse_url
from support.programs import program
from support.web import fenced_sites, to_loopback


@pytest.fixture(autouse=True)
async def start_site(monkeypatch):
    async with fenced_sites(monkeypatch) as start:
        yield start


@pytest.fixture
async def site(start_site):
    return await start_site()


@pytest.fixture
async def other(start_site):
    return await start_site()


@pytest.fixture
async def private(start_site):
    """A server that the client is not allowed to reach."""
    site = await start_site()
    yield site
    assert site.requests == []


@pytest.fixture
async def http(site, other):
    async with SafeHttp(resolver=to_loopback, allow=[site.address, other.address]) as client:
        yield client


def test_only_the_public_internet_counts_as_public():
    refused = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.255.0.1 169.254.0.1 172.31.255.255
        192.0.0.8 192.168.0.1 198.19.0.1 203.0.113.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1
        fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:7f00:1 ::127.0.0.1
        ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001:0:1::1 2001:db8::1
        2a00::5efe:10.0.0.1"""
    public = "11.0.0.1 100.128.0.1 172.32.0.1 223.255.255.254 2a00::1 64:ff9b::11.0.0.1"
    assert [address for address in refused.split() if is_public(address)] == []
    assert [address for address in public.split() if not is_public(address)] == []


def test_an_allowance_opens_only_what_it_names():
    policy = AddressPolicy(["127.0.0.1:8080", "[::1]:81", "10.0.0.0/24", "fd00::1"])
    allowed = [("127.0.0.1", 8080), ("::1", 81), ("10.0.0.9", 1), ("fd00::1", 2)]
    refused = [("127.0.0.1", 8081), ("127.0.0.2", 8080), ("::1", 80), ("10.0.1.1", 1)]
    assert [target for target in allowed + refused if policy.permits(*target)] == allowed
    with pytest.raises(ConfigError, match="is no address"):
        AddressPolicy(["localhost:8080"])


async def test_get_and_post(http, site):
    site.routes["/"] = {"body": '\ufeff{"é": 1}'.encode(), "headers": {"X-Tide": "high"}}
    response = await http.get(site.url("/?a=1"), params={"q": "x&y=z"})
    assert (response.raise_for_status().json(), response.text) == ({"é": 1}, '{"é": 1}')
    assert response.headers["x-tide"] == "high"
    await http.post(site.url(), json={"n": 1})
    await http.put(site.url(), data={"k": "a b"})
    assert [(method, path, body) for method, path, _, body in site.requests] == [
        ("GET", "/?a=1&q=x%26y%3Dz", b""),
        ("POST", "/", b'{"n":1}'),
        ("PUT", "/", b"k=a+b"),
    ]


@pytest.mark.parametrize(("charset", "text"), [("latin-1", "é"), ("nonsense", "�"), ("zip", "�")])
async def test_text_follows_the_declared_charset(http, site, charset, text):
    headers = {"Content-Type": f"text/plain; charset={charset}"}
    site.routes["/"] = {"body": b"\xe9", "headers": headers}
    assert (await http.get(site.url())).text == text


async def test_errors_name_the_url_but_not_its_key(http, site):
    response = await http.get(site.url("/v2?api_key=hunter2"))
    with pytest.raises(HttpError, match=r"api_key=\[redacted\] answered with HTTP 404"):
        response.raise_for_status()
    with pytest.raises(HttpError, match=r"\[redacted\] did not answer with JSON"):
        response.json()


@pytest.mark.parametrize("host", ["site.test", "localhost", "127.0.0.1", "0x7f.1", "１２７.0.0.1"])
async def test_a_private_host_is_refused(http, private, host):
    with pytest.raises(RefusedAddressError):
        await http.get(private.url(host=host))


@pytest.mark.parametrize("host", ["2130706433", "127.1", "0177.0.0.1", "[::ffff:127.0.0.1]"])
async def test_odd_spellings_are_refused(http, private, host):
    with pytest.raises(HttpError, match=r"not on the public internet|not a canonical"):
        await http.get(private.url(host=host))


async def test_one_private_address_among_several_refuses_the_name(site):
    async def resolver(host):
        return ["127.0.0.1", "::ffff:127.0.0.1"]

    async with SafeHttp(resolver=resolver, allow=[site.address]) as http:
        with pytest.raises(RefusedAddressError):
            await http.get(site.url())
    assert site.requests == []


async def test_it_connects_to_the_address_that_it_checked(site):
    answers = [["::ffff:127.0.0.1"], ["127.0.0.1"]]

    async def rebinding(host):
        return answers.pop()

    async with SafeHttp(resolver=rebinding, allow=[site.address]) as http:
        await http.get(site.url())
    assert len(answers) == 1
    assert site.requests[0][2]["Host"] == f"site.test:{site.port}"


@pytest.mark.parametrize("host", ["site.test", "127.0.0.1"])
async def test_each_redirect_is_checked(http, site, private, host):
    site.redirect("/", "/second")
    site.redirect("/second", private.url(host=host))
    with pytest.raises(RefusedAddressError):
        await http.get(site.url())


@pytest.mark.parametrize("url", ["file:///notes", "ftp://site.test/", "site.test", "http://", ""])
async def test_other_kinds_of_url_are_refused(http, site, url):
    with pytest.raises(HttpError, match="is no web address"):
        await http.get(url)


async def test_redirects_end(http, site):
    site.redirect("/", "/")
    site.redirect("/file", "file:///notes")
    with pytest.raises(HttpError, match="redirects more than 10 times"):
        await http.get(site.url())
    with pytest.raises(HttpError, match="is no web address"):
        await http.get(site.url("/file"))


async def test_credentials_stay_with_their_origin(http, site, other):
    site.redirect("/", "/second")
    site.redirect("/second", other.url())
    other.redirect("/", site.url("/back"))
    secrets = {"Authorization": "Bearer a", "Cookie": "b=c", "X-Api-Key": "d"}
    await http.get(site.url(), headers={**secrets, "Accept": "text/x"})
    _, second, back = (headers for _, _, headers, _ in site.requests)
    assert all(name in second for name in secrets)
    for headers in (other.requests[0][2], back):
        assert [name for name in secrets if name in headers] == []
        assert headers["Accept"] == "text/x"


async def test_no_cookie_or_proxy_is_used(http, site, private, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{private.address}")
    site.routes["/"] = {"headers": {"Set-Cookie": "who=alice"}}
    await http.get(site.url())
    await http.get(site.url())
    assert "Cookie" not in site.requests[1][2]


@pytest.mark.parametrize(("status", "then"), [(303, ("GET", b"")), (307, ("POST", b"x"))])
async def test_a_redirected_post(http, site, status, then):
    site.redirect("/", "/second", status)
    await http.post(site.url(), content=b"x")
    assert site.requests[1][::3] == then


async def test_redirects_can_be_kept_to_one_host(http, site, other):
    site.redirect("/", "/second")
    site.redirect("/second", other.url("/far", host="other.test"))
    response = await http.get(site.url(), follow_redirects="same-host")
    assert (response.status_code, response.location) == (302, other.url("/far", host="other.test"))
    assert (await http.get(site.url(), follow_redirects=False)).location == site.url("/second")
    assert other.requests == []


async def test_a_compression_bomb_is_stopped_early(http, site):
    bomb = gzip.compress(bytes(50_000_000), 1)
    site.routes["/"] = {"body": bomb, "headers": {"Content-Encoding": "gzip"}}
    tracemalloc.start()
    try:
        with pytest.raises(HttpError, match="is over 1,000,000 bytes"):
            await http.get(site.url(), max_bytes=1_000_000)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


async def test_a_body_that_drips_forever_times_out(http, site):
    async def drip(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b".")
            await asyncio.sleep(0.01)

    site.routes["/"] = drip
    with pytest.raises(HttpError, match=r"did not finish answering in 0\.1 seconds"):
        await http.get(site.url(), timeout=0.1)


async def test_a_header_cannot_smuggle_another(http, site):
    with pytest.raises(HttpError):
        await http.get(site.url(), headers={"X-Name": "a\r\nX-Admin: 1"})
    assert site.requests == []


async def test_tls_is_verified_against_the_name(start_site, tmp_path):
    pem = tmp_path / "site.pem"
    options = "-x509 -nodes -newkey ed25519 -subj /CN=site -addext subjectAltName=DNS:site.test"
    command = [program("openssl"), "req", *options.split(), "-keyout", pem, "-out", pem]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pem)
    site = await start_site(tls)
    trusting = ssl.create_default_context(cafile=pem)
    async with SafeHttp(resolver=to_loopback, allow=[site.address], verify=trusting) as http:
        assert (await http.get(f"https://site.test:{site.port}")).status_code == 404
        with pytest.raises(HttpError, match="mismatch"):
            await http.get(f"https://other.test:{site.port}")
    async with SafeHttp(resolver=to_loopback, allow=[site.address]) as http:
        with pytest.raises(HttpError, match="certificate verify failed"):
            await http.get(f"https://site.test:{site.port}")


@pytest.mark.parametrize("url", ["http://[::1:]/a", "http://]][99999\0@/a", "http://a.test:0x/"])
def test_a_malformed_url_is_named_as_one(url):
    with pytest.raises(HttpError, match="no web address"):
        parse_url(url)
