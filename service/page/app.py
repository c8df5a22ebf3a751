"""The page's addresses."""

import re
import threading
from collections.abc import Callable
from itertools import chain
from urllib.parse import quote

from flask import Flask, Response, jsonify, request
from pydantic import TypeAdapter, ValidationError
from werkzeug.exceptions import HTTPException, ServiceUnavailable

from sortline.calibrations.errors import InputError

from ..control import Reply
from ..ledger.lots import lot_csv, lot_report_html, lots
from ..linefile.line import Line
from .actions import Actions, Change, Move
from .guard import Guard

MOST_LOTS, MOST_REPORTS = 100, 2
_CLOSED = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
REPORT_POLICY = f"{_CLOSED}; style-src 'unsafe-inline'; img-src data:; sandbox"
HEADERS = {
    "Content-Security-Policy": f"{_CLOSED}; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_CHANGE: TypeAdapter[Change] = TypeAdapter(Change)


def make_app(line: Line, guard: Guard, actions: Actions, glance: Callable[[], Reply]) -> Flask:
    app, reports = Flask(__name__), threading.BoundedSemaphore(MOST_REPORTS)

    @app.before_request
    def admit() -> None:
        guard.admit_reader(request)
        if request.method not in ("GET", "HEAD"):
            guard.admit_operator(request)

    @app.after_request
    def protect(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=error.description), error.code or 500

    @app.errorhandler(ValidationError)
    def refuse_malformed(error: ValidationError) -> tuple[Response, int]:
        first = error.errors()[0]
        return jsonify(error=f"{'.'.join(map(str, first['loc'])) or 'the request'}: {first['msg']}"), 400

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> tuple[Response, int]:
        return jsonify(error=str(error).replace(f"{line.path}: ", "")), 409

    app.add_url_rule("/", "index", lambda: app.send_static_file("index.html"))
    app.add_url_rule("/api/glance", "glance", glance)
    app.add_url_rule("/api/program", "program", actions.program.get)
    app.add_url_rule("/api/pictures", "pictures", lambda: actions.pictures(request.args["sensor"]))
    app.add_url_rule("/api/preview", "preview", lambda: actions.preview(Move.model_validate(request.args.to_dict())))
    app.add_url_rule("/api/unlock", "unlock", lambda: {}, methods=["POST"])

    @app.post("/api/change")
    def change() -> Reply:
        return actions.make(_CHANGE.validate_json(request.get_data()), f"the page at {request.origin}")

    @app.get("/api/lots")
    def find_lots() -> Reply:
        wanted = request.args.get("find", "").casefold()
        found = [lot for lot in lots(line) if wanted in lot.name.casefold()]
        return {"lots": [lot._asdict() for lot in found[:MOST_LOTS]], "more": max(0, len(found) - MOST_LOTS)}

    def in_turn(make: Callable[[], Response]) -> Response:
        """Long reports must leave threads for the panels."""
        if not reports.acquire(blocking=False):
            raise ServiceUnavailable("Other reports are being made. Try again shortly")
        try:
            response = make()
        except BaseException:
            reports.release()
            raise
        response.call_on_close(reports.release)
        return response

    @app.get("/lot/report")
    def report() -> Response:
        headers = {"Content-Security-Policy": REPORT_POLICY}
        return in_turn(lambda: Response(lot_report_html(line, request.args["name"]), headers=headers))

    @app.get("/lot/csv")
    def csv() -> Response:
        name = request.args["name"]
        mark = ["\ufeff"]  # or Excel garbles names
        return in_turn(
            lambda: Response(chain(mark, lot_csv(line, name)), mimetype="text/csv", headers=_attachment(name))
        )

    return app


def _attachment(lot: str) -> dict[str, str]:
    name = "lot-" + (re.sub(r"[^\w-]+", "_", lot)[:60] or "none") + ".csv"
    return {"Content-Disposition": f"attachment; filename=lot.csv; filename*=UTF-8''{quote(name)}"}
