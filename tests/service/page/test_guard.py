"""Who is let in, on a console's page whose line is not running."""

import http.client
import json
import socket
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import structlog
from structlog.testing import LogCapture

from sortline.service.folders import state_dir
from sortline.service.linefile.reading import read_line
from sortline.service.page import guard
from sortline.service.page.address import address_path, announcement, secret_path
from sortline.service.page.server import Page


@pytest.fixture
def served(line_file):
    line = read_line(line_file(console={"port": 0, "names": ["Grader.example"]}))
    with Page(line, str, structlog.get_logger()) as page:
        place, path = urlsplit(address_path(line).read_text()).netloc, secret_path(state_dir(line))

        def ask(path="/api/unlock", body=None, **headers):
            connection = http.client.HTTPConnection(place)
            method = "POST" if path in ("/api/unlock", "/api/change") else "GET"
            connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
            with connection.getresponse() as reply:
                return SimpleNamespace(status=reply.status, text=reply.read().decode(), headers=reply.headers)

        own = {"Origin": f"http://{place}", "Authorization": f"Bearer {path.read_text().strip()}"}
        yield SimpleNamespace(line=line, page=page, ask=ask, own=own, secret_path=path)


def test_the_secret_is_private_lasts_and_is_announced_only_for_a_demo(served):
    secret = served.secret_path.read_text().strip()
    assert served.secret_path.stat().st_mode & 0o777 == 0o600
    Page(served.line, str, None)
    assert served.secret_path.read_text().strip() == secret not in announcement(served.line, with_secret=False)
    served.secret_path.chmod(0o644)
    assert "open to other users" in served.ask(**served.own).text
    served.secret_path.chmod(0o600)
    served.secret_path.write_text("")
    assert "under 12 letters" in served.ask(**served.own | {"Authorization": ""}).text
    served.secret_path.unlink()
    assert served.ask(**served.own).status == 401 and len(served.secret_path.read_text()) == 20


def test_only_its_own_names_and_origin_are_let_in(served):
    for host, status in ("localhost:9", 200), ("[::1]:9", 200), ("grader.example", 200), ("rebound.example", 421):
        assert served.ask("/api/glance", Host=host).status == status
    assert served.ask("/api/glance", Host="127.0.0.1.rebound.example").status == 421
    assert served.ask("/lot/csv?name=", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 403
    followed = served.ask("/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")
    assert followed.status == 200 and "unsafe" not in followed.headers["Content-Security-Policy"]
    for origin in "", "null", "http://127.0.0.1:1", "https://other.example", "http://grader.example", "http://[":
        assert served.ask(**served.own | {"Origin": origin}).status == 403
    assert served.ask(**served.own).status == 200


def test_a_change_from_afar_must_come_through_tls(served):
    assert served.ask(**served.own | {"Origin": "https://grader.example:8443"}).status == 200
    plain_proxy = served.ask(**served.own | {"Origin": "http://grader.example", "Host": "grader.example"})
    assert plain_proxy.status == 403 and "SSH tunnel" in plain_proxy.text
    afar, far = served.page.app.test_client(), {"REMOTE_ADDR": "192.0.2.7"}  # in this process: nothing is sent
    assert afar.get("/api/glance", environ_base=far).status_code == 200
    refused = afar.post("/api/unlock", headers=served.own | {"Origin": "http://localhost"}, environ_base=far)
    assert refused.status_code == 403 and "SSH tunnel" in refused.text


def test_wrong_secrets_close_it_for_a_minute(served, monkeypatch):
    clock = SimpleNamespace(now_s=0)
    monkeypatch.setattr(guard, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    tries = [served.ask(**served.own | {"Authorization": f"Bearer gü{n}"}).status for n in range(6)]
    assert [*tries, served.ask(**served.own).status] == [401] * 5 + [429] * 2
    clock.now_s = 61
    assert served.ask(**served.own).status == 200


def test_bad_requests_are_refused_with_their_cause(served):
    for body, status, cause in (
        ("{", 400, "Invalid JSON"),
        ("[" * 9000, 400, "Invalid JSON"),
        (json.dumps({"change": "reload"}), 400, "does not match"),
        ('{"change": "cut", "seen": "", "trait": "ssc", "old": 7, "new": NaN}', 400, "finite"),
        (json.dumps({"change": "reference", "kind": "dark", "sensors": ["../sink"]}), 409, "no sensor"),
    ):
        reply = served.ask("/api/change", body, **served.own)
        assert reply.status == status and cause in reply.text
    assert served.ask("/api/change", Content_Length="100000", **served.own).status == 413
    assert served.ask("/api/pictures?sensor=other").status == 409
    assert {served.ask(f"/lot/{kind}?name=unknown").status for kind in ("report", "csv") * 3} == {409}


def test_a_taken_port_costs_only_the_page(line_file):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line, log = read_line(line_file(console={"port": taken.getsockname()[1]})), LogCapture()
        with Page(line, str, structlog.wrap_logger(None, [log])):
            assert "cannot listen" in log.entries[0]["problem"] and not announcement(line, with_secret=True)
